/* Goes round the runs that have something to forward, and fills inserts. One thread at a time. */
#pragma once

#include "lib/net/address.h"
#include "server/forward/rows.h"

typedef struct Sweep Sweep;

/* `address` is where readers find this collector. */
Sweep *sweep_new(const PgAddress *address, const atomic_bool *cancelled);
void sweep_free(Sweep *sweep);

/*
 * Starts from the store's progress, and appends to `progress` what holds once `rows` are stored.
 * Uses short transactions of its own. TRUE if more is waiting.
 */
gboolean sweep_fill(Sweep *sweep, Database *database, Rows *rows, GArray *progress);
