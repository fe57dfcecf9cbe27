#include "server/net/gate.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/net/keyring.h"
#include "server/net/identity.h"

struct Gate {
    char *key_folder;
    char *keyring_path;
    gboolean insecure;
    SSL_CTX *tls;
    PgKeyring *keyring;
    struct stat keyring_status;
    char *new_send_key; /* the path of a key file that this start made, or NULL */
    char *new_read_key;
};

void gate_free(Gate *gate)
{
    SSL_CTX_free(gate->tls);
    g_clear_pointer(&gate->keyring, pg_keyring_free);
    g_free(gate->key_folder);
    g_free(gate->keyring_path);
    g_free(gate->new_send_key);
    g_free(gate->new_read_key);
    g_free(gate);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gate, gate_free)

/* The account may hold another collector's send.key already. */
static char *add_first_key(Gate *gate, PgKeyring *keyring, PgRights rights, GError **error)
{
    const char *name = pg_rights_name(rights);
    g_autofree char *path = g_strdup_printf("%s/%s.key", gate->key_folder, name);
    for (int i = 2; lstat(path, &(struct stat){0}) == 0; i++) {
        g_free(path);
        path = g_strdup_printf("%s/%s-%d.key", gate->key_folder, name, i);
    }
    return pg_keyring_add(keyring, name, rights, path, error) ? g_steal_pointer(&path) : NULL;
}

static gboolean load(Gate *gate, const char *folder, GError **error)
{
    g_autofree char *identity = g_build_filename(folder, "identity.pem", NULL);
    gboolean is_new = !g_file_test(gate->keyring_path, G_FILE_TEST_EXISTS);
    if (is_new && !g_file_test(identity, G_FILE_TEST_EXISTS) && !identity_create(identity, error))
        return FALSE;
    uint8_t pin[PG_KEY_BYTES];
    if (!(gate->tls = identity_load(identity, pin, error)))
        return FALSE;

    if (is_new) {
        g_autoptr(PgKeyring) keyring = pg_keyring_new(pin);
        if (!(gate->new_send_key = add_first_key(gate, keyring, PG_MAY_SEND, error)) ||
            !(gate->new_read_key = add_first_key(gate, keyring, PG_MAY_READ, error)) ||
            !pg_keyring_save(keyring, gate->key_folder, error))
            return FALSE;
    }
    stat(gate->keyring_path, &gate->keyring_status);
    if (!(gate->keyring = pg_keyring_load(gate->key_folder, error)))
        return FALSE;
    return memcmp(pg_keyring_pin(gate->keyring), pin, sizeof pin) == 0 ||
           pg_fail(error, PG_ERROR_DAMAGED,
                   "the keys in %s belong to another identity than %s; restore that, or remove "
                   "both to start with new keys",
                   gate->keyring_path, identity);
}

Gate *gate_new(const char *key_folder, gboolean insecure, GError **error)
{
    g_autoptr(Gate) gate = g_new0(Gate, 1);
    gate->key_folder = key_folder ? g_canonicalize_filename(key_folder, NULL) : pg_key_folder();
    gate->keyring_path = pg_keyring_path(gate->key_folder);
    gate->insecure = insecure;

    g_autofree char *folder = pg_keyring_folder(gate->key_folder);
    if (g_mkdir_with_parents(folder, 0700) != 0) {
        pg_fail(error, PG_ERROR_IO, "cannot create %s: %s; name another folder with --keys", folder,
                g_strerror(errno));
        return NULL;
    }
    int lock = pg_keyring_lock(gate->key_folder, error);
    if (lock < 0)
        return NULL;
    gboolean loaded = load(gate, folder, error);
    close(lock);
    return loaded ? g_steal_pointer(&gate) : NULL;
}

/* The copy is named after this collector, so that it replaces no key of another. */
static void say_how_to_copy(const Gate *gate, const char *purpose, const char *path,
                            PgRights rights)
{
    g_autofree char *quoted = g_shell_quote(path);
    const uint8_t *pin = pg_keyring_pin(gate->keyring);
    pg_say("  %-11s ssh HOST mkdir -p .config/pagein && "
           "scp %s HOST:.config/pagein/%s-%02x%02x%02x.key",
           purpose, quoted, pg_rights_name(rights), pin[0], pin[1], pin[2]);
}

void gate_announce(const Gate *gate)
{
    if (gate->new_send_key) {
        g_autofree char *usual_folder = pg_key_folder();
        pg_say("made two keys. %s:",
               g_str_equal(gate->key_folder, usual_folder)
                   ? "Clients on this account find them; for another host or account"
                   : "Each client needs one in its ~/.config/pagein, or --key-file");
        say_how_to_copy(gate, "to record:", gate->new_send_key, PG_MAY_SEND);
        say_how_to_copy(gate, "to view:", gate->new_read_key, PG_MAY_READ);
    }
    if (gate->insecure)
        pg_say("--insecure: anyone who reaches this port can send, read and remove runs");
}

SSL_CTX *gate_tls(const Gate *gate)
{
    return gate->tls;
}

void gate_refresh(Gate *gate)
{
    struct stat status = {0};
    const struct stat *known = &gate->keyring_status;
    stat(gate->keyring_path, &status);
    if (status.st_ino == known->st_ino && status.st_size == known->st_size &&
        status.st_ctim.tv_sec == known->st_ctim.tv_sec &&
        status.st_ctim.tv_nsec == known->st_ctim.tv_nsec)
        return;

    g_autoptr(GError) error = NULL;
    PgKeyring *keyring = pg_keyring_load(gate->key_folder, &error);
    if (keyring) {
        pg_keyring_free(gate->keyring);
        gate->keyring = keyring;
    } else if (status.st_ino && access(gate->keyring_path, R_OK) == 0 &&
               g_error_matches(error, PG_ERROR, PG_ERROR_IO)) {
        /*
         * The failure may pass, as a lack of descriptors does. The next refresh tries again, so
         * that no revocation is missed.
         */
        return;
    } else {
        pg_say("%s; the keys stay as they were", error->message);
    }
    gate->keyring_status = status;
}

PgRights gate_rights(const Gate *gate, const GByteArray *digests)
{
    PgRights rights = gate->insecure ? PG_MAY_REMOVE : 0;
    for (guint offset = 0; offset < digests->len; offset += PG_KEY_BYTES)
        rights |= pg_keyring_rights(gate->keyring, digests->data + offset);
    return rights;
}
