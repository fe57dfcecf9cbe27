#include "server/net/listener.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "server/net/connection.h"

#define BACKLOG 4096

static char *name_of(const struct sockaddr *address, socklen_t size_bytes)
{
    char host[NI_MAXHOST] = "?";
    char port[NI_MAXSERV] = "?";
    getnameinfo(address, size_bytes, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

char *listener_name(struct evconnlistener *listener)
{
    struct sockaddr_storage address = {0};
    socklen_t size_bytes = sizeof address;
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &size_bytes);
    return name_of((struct sockaddr *)&address, size_bytes);
}

/*
 * When descriptors run out, a listener stays ready and the loop would spin. So the listener is
 * disabled until the next tick.
 */
static void on_error(struct evconnlistener *listener, void *data G_GNUC_UNUSED)
{
    evconnlistener_disable(listener);
}

struct evconnlistener *listener_bind(struct event_base *base, const PgAddress *address,
                                     const char *option, GError **error)
{
    char port[8];
    g_snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *results;
    int status = getaddrinfo(address->host, port, &hints, &results);
    if (status != 0) {
        pg_fail(error, PG_ERROR_IO, "cannot listen on %s: unknown host (%s)", address->text,
                gai_strerror(status));
        return NULL;
    }
    /*
     * Only one address is tried, IPv4 if there is one. Otherwise a second collector on "localhost"
     * would quietly take the other family.
     */
    const struct addrinfo *chosen = results;
    for (const struct addrinfo *each = results; each; each = each->ai_next)
        if (each->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = each;
    struct evconnlistener *listener = evconnlistener_new_bind(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        BACKLOG, chosen->ai_addr, chosen->ai_addrlen);
    if (listener)
        evconnlistener_set_error_cb(listener, on_error);
    else
        pg_fail(error, PG_ERROR_IO, "cannot listen on %s: %s; choose another with %s",
                address->text, g_strerror(errno), option);
    freeaddrinfo(results);
    return listener;
}

static void on_accept(struct evconnlistener *listener G_GNUC_UNUSED, evutil_socket_t fd,
                      struct sockaddr *address, int size_bytes, void *server)
{
    /*
     * The peer is named without its port, so that a client that tries again makes the same line in
     * the log.
     */
    g_autofree char *peer = name_of(address, size_bytes);
    *strrchr(peer, ':') = '\0';
    connection_accept(server, fd, peer);
}

void listener_serve(struct evconnlistener *listener, Server *server)
{
    evconnlistener_set_cb(listener, on_accept, server);
}
