/* /metrics, for Prometheus, and /healthz, over plain HTTP. They tell nothing of what runs hold. */
#pragma once

#include <event2/http.h>
#include <event2/listener.h>

#include "server/server.h"

/* Takes the listener. Free the result with evhttp_free(). */
struct evhttp *metrics_serve(struct evconnlistener *listener, Server *server);
