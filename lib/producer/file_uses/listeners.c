#include "lib/producer/file_uses/listeners.h"

#include <netinet/in.h>
#include <string.h>

struct PgListeners {
    PgProducer *producer;
    /* For each space, this has a table of the struct sockaddr_in of each bound descriptor. */
    GHashTable *spaces;
};

PgListeners *pg_listeners_new(PgProducer *producer)
{
    PgListeners *listeners = g_new(PgListeners, 1);
    *listeners = (PgListeners){
        producer, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref)};
    return listeners;
}

void pg_listeners_free(PgListeners *listeners)
{
    g_hash_table_unref(listeners->spaces);
    g_free(listeners);
}

/* An address of IPv6 has its family and its port in the same places as one of IPv4. */
static Pagein__Listen describe(const struct sockaddr_in *address)
{
    Pagein__Listen note = PAGEIN__LISTEN__INIT;
    if (!address || (address->sin_family != AF_INET && address->sin_family != AF_INET6))
        return note;
    note.port = ntohs(address->sin_port);
    note.on_ipv4 = address->sin_family == AF_INET;
    note.on_ipv4_loopback =
        note.on_ipv4 && ntohl(address->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return note;
}

void pg_listeners_add(PgListeners *listeners, const PgFileEvent *event)
{
    void *space = GUINT_TO_POINTER(event->space), *fd = GUINT_TO_POINTER(event->step.inode);
    GHashTable *bound = g_hash_table_lookup(listeners->spaces, space);
    if (!bound) {
        bound = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_insert(listeners->spaces, space, bound);
    }
    Pagein__Listen note = PAGEIN__LISTEN__INIT;
    if (event->step.action == PG_FILE_BIND) {
        struct sockaddr_in *address = g_new0(struct sockaddr_in, 1);
        memcpy(address, &event->step.offset, sizeof event->step.offset);
        g_hash_table_insert(bound, fd, address);
        /* A server of datagrams never calls listen(), but a client seldom chooses its port. */
        if (!describe(address).port)
            return;
    } else {
        note = describe(g_hash_table_lookup(bound, fd));
        g_hash_table_remove(bound, fd);
    }
    pg_producer_add_note(listeners->producer, event->space, event->time_ns,
                         &PG_NOTE_OF(LISTEN, listen, &note));
}

void pg_listeners_end_space(PgListeners *listeners, uint32_t space)
{
    g_hash_table_remove(listeners->spaces, GUINT_TO_POINTER(space));
}
