/* A connection's first two frames: the Hello that admits it, and the request that gives its role.
 */
#pragma once

#include "server/net/connection.h"

gboolean admission_greet(Connection *connection, const Pagein__Frame *frame, GError **error);
gboolean admission_start(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                         GError **error);

/* Fails once the connection's keys no longer allow what it does. */
gboolean admission_check(const Connection *connection, GError **error);
