/* Overrules the server's settings that would silently lose rows or make answers partial. */
#pragma once

#include "lib/clickhouse/client.h"

/*
 * Makes the connection's later requests carry safe values for such settings. The settings that
 * concern writing are included only if `will_write` is set. It fails if the server does not list
 * its settings.
 */
gboolean pg_clickhouse_overrule_settings(PgClickhouse *server, gboolean will_write, GError **error);
