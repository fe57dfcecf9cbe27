/* Listening sockets. */
#pragma once

#include <event2/listener.h>

#include "lib/net/address.h"
#include "server/server.h"

/*
 * Returns a new listener on `address`, or NULL if that cannot be bound. It accepts nothing until a
 * callback is set. `option` is the flag that chose the address, for messages.
 */
struct evconnlistener *listener_bind(struct event_base *base, const PgAddress *address,
                                     const char *option, GError **error);

/* Returns the address that the listener is bound to, as ADDR:PORT in a new string. */
char *listener_name(struct evconnlistener *listener);

/* Makes a Connection of each client. */
void listener_serve(struct evconnlistener *listener, Server *server);
