/* Listening sockets. */
#pragma once

#include <event2/listener.h>

#include "lib/net/address.h"
#include "server/server.h"

/*
 * Binds `address`, and accepts nothing until a callback is set. `option` is the flag that chose the
 * address, for messages.
 */
struct evconnlistener *listener_bind(struct event_base *base, const PgAddress *address,
                                     const char *option, GError **error);

/* ADDR:PORT as bound, in a new string. */
char *listener_name(struct evconnlistener *listener);

/* Makes a Connection of each client. */
void listener_serve(struct evconnlistener *listener, Server *server);
