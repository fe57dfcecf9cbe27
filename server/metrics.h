/*
 * Serves /metrics, for Prometheus, and /healthz, over plain HTTP. Neither page tells anything of
 * what runs hold.
 */
#pragma once

#include <event2/http.h>
#include <event2/listener.h>

#include "server/server.h"

/* Returns a new HTTP server, which owns the listener. Free it with evhttp_free(). */
struct evhttp *metrics_serve(struct evconnlistener *listener, Server *server);
