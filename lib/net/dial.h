/* Reaches a host over TCP. Every wait, even that for its name, has an end and can be cancelled. */
#pragma once

#include "lib/net/address.h"

/*
 * Polls until one of up to two `fds` is ready. Fails with PG_ERROR_NETWORK at `deadline_us`, on
 * g_get_monotonic_time(), or with PG_ERROR_CANCELLED. `cancel` may be NULL.
 */
gboolean pg_await(GPollFD *fds, guint count, gint64 deadline_us, const GPollFD *cancel,
                  GError **error);

/* A connected socket that does not block, or -1. The error gives only the cause. */
int pg_dial(const PgAddress *address, const GPollFD *cancel, GError **error);

/* Sleeps before another attempt, longer for each one that failed. FALSE if cancelled. */
gboolean pg_back_off(guint failures, const GPollFD *cancel);
