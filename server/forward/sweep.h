/*
 * Goes round the runs that have something to forward, and fills inserts. Only one thread at a time
 * may use a sweep.
 */
#pragma once

#include "lib/net/address.h"
#include "server/forward/rows.h"

typedef struct Sweep Sweep;

/* Returns a new sweep. `address` is where readers find this collector. */
Sweep *sweep_new(const PgAddress *address, const atomic_bool *cancelled);
void sweep_free(Sweep *sweep);

/*
 * Fills `rows`, starting from the progress in the store. Appends to `progress` how far each run
 * will have been forwarded once ClickHouse has the rows. It uses short transactions of its own.
 * Returns TRUE if more is waiting.
 */
gboolean sweep_fill(Sweep *sweep, Database *database, Rows *rows, GArray *progress);
