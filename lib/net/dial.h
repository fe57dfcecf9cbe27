/*
 * Reaches a host over TCP. Every wait has a time limit and can be cancelled, even the wait for the
 * host's name to be resolved.
 */
#pragma once

#include "lib/net/address.h"

/*
 * Polls until one of up to two `fds` is ready. Fails with PG_ERROR_NETWORK once
 * g_get_monotonic_time() reaches `deadline_us`. Fails with PG_ERROR_CANCELLED if `cancel` becomes
 * ready. `cancel` may be NULL.
 */
gboolean pg_await(GPollFD *fds, guint count, gint64 deadline_us, const GPollFD *cancel,
                  GError **error);

/* Returns a new connected socket that does not block, or -1. The error gives only the cause. */
int pg_dial(const PgAddress *address, const GPollFD *cancel, GError **error);

/* Sleeps before another attempt, for longer after more `failures`. Returns FALSE if cancelled. */
gboolean pg_back_off(guint failures, const GPollFD *cancel);
