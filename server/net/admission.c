#include "server/net/admission.h"

#include "lib/net/keyring.h"
#include "lib/recording/facts.h"
#include "server/net/roles.h"

gboolean admission_greet(Connection *connection, const Pagein__Frame *frame, GError **error)
{
    Server *server = connection->server;
    if (frame->body_case != PG_FRAME(HELLO))
        return refuse(error, CAUSE(MALFORMED), "the first frame must be a Hello");
    const Pagein__Hello *hello = frame->hello;
    if (hello->protocol_version < 1 || hello->protocol_version > PG_PROTOCOL_VERSION)
        return refuse(error, CAUSE(VERSION),
                      "the client speaks protocol %u, and the collector only 1 to %d; use the same "
                      "pagein on both",
                      hello->protocol_version, PG_PROTOCOL_VERSION);
    if (hello->n_secrets > PG_MAX_SECRETS)
        return refuse(error, CAUSE(LIMIT), "%zu keys pass the limit of %d", hello->n_secrets,
                      PG_MAX_SECRETS);

    g_autoptr(GByteArray) digests = g_byte_array_new();
    g_byte_array_set_size(digests, hello->n_secrets * PG_KEY_BYTES);
    for (size_t i = 0; i < hello->n_secrets; i++)
        pg_key_digest(hello->secrets[i].data, hello->secrets[i].len,
                      digests->data + i * PG_KEY_BYTES);
    gate_refresh(server->gate);
    PgRights rights = gate_rights(server->gate, digests);
    if (!rights)
        return refuse(error, CAUSE(KEY), "%s",
                      hello->n_secrets
                          ? "the key is wrong or revoked; `pagein key add` on the collector's host "
                            "makes a new one"
                          : "the collector needs a key, since it was not started with --insecure");
    if (server->clients.length >= server->settings.max_connections)
        return refuse(error, CAUSE(BUSY), "the collector is at its limit of %u connections",
                      server->settings.max_connections);

    connection->digests = g_steal_pointer(&digests);
    connection->known_facts = hello->known_facts;
    g_queue_unlink(&server->strangers, &connection->entry);
    g_queue_push_tail_link(&server->clients, &connection->entry);
    Pagein__Welcome welcome = PAGEIN__WELCOME__INIT;
    welcome.protocol_version = hello->protocol_version;
    welcome.may_send = (rights & PG_MAY_SEND) != 0;
    welcome.may_read = (rights & PG_MAY_READ) != 0;
    connection_send(connection, &PG_FRAME_OF(WELCOME, welcome, &welcome));
    return TRUE;
}

gboolean admission_check(const Connection *connection, GError **error)
{
    PgRights needed = connection->role ? connection->role->rights : 0;
    PgRights rights = gate_rights(connection->server->gate, connection->digests);
    if (!rights)
        return refuse(error, CAUSE(KEY), "the key has been revoked");
    if ((rights & needed) != needed)
        return refuse(error, CAUSE(KEY), "this takes a key to %s, and the key given is one to %s",
                      pg_rights_name(needed), pg_rights_name(rights));
    return TRUE;
}

/* The collector could store a run that it does not understand, but not cut or forward it rightly.
 */
static gboolean check_understood(const Pagein__Frame *request, GError **error)
{
    return request->body_case != PG_FRAME(HEADER) ||
           !(request->header->required_facts & ~PG_KNOWN_FACTS) ||
           refuse(error, CAUSE(VERSION),
                  "the run holds events that the collector would count wrongly; upgrade the "
                  "collector");
}

gboolean admission_start(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                         GError **error)
{
    static const Role *const roles[] = {&ingest_role, &feed_role, &listing_role, &removal_role};
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        if (roles[i]->request == frame->body_case) {
            connection->role = roles[i];
            return admission_check(connection, error) && check_understood(frame, error) &&
                   roles[i]->start(connection, frame, encoded, error);
        }
    }
    return refuse(error, CAUSE(MALFORMED),
                  "the collector knows no such request; it may be older than the client");
}
