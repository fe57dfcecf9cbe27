/* The server's settings under which rows would be lost, or answers partial, without an error. */
#pragma once

#include "lib/clickhouse/client.h"

/* Overrules them, for this connection's later requests. */
gboolean pg_clickhouse_overrule_settings(PgClickhouse *server, gboolean will_write, GError **error);
