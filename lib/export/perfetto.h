/*
 * A run in the JSON trace format that Perfetto, chrome://tracing and speedscope read. It is written
 * as the run is replayed, so its memory grows only with the processes and threads.
 */
#pragma once

#include <stdio.h>

#include "lib/analysis/pass.h"

/*
 * Makes the pass write a trace to `out`. The trace is complete once the pass has finished. Without
 * `with_events`, page events show only in the counters.
 */
void pg_perfetto_export(PgPass *pass, FILE *out, gboolean with_events);
