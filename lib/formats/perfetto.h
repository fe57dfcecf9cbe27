/*
 * A run in the JSON trace format that Perfetto, chrome://tracing and speedscope read. It is written
 * as the run is replayed, so its memory grows only with the processes and threads.
 */
#pragma once

#include <stdio.h>

#include "analysis/names.h"
#include "analysis/selection.h"

typedef struct PgPerfetto PgPerfetto;

/* Borrows all three. Without `with_events`, page events show only in the counters. */
PgPerfetto *pg_perfetto_new(FILE *out, PgSelection *selection, PgNames *names,
                            gboolean with_events);
void pg_perfetto_free(PgPerfetto *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPerfetto, pg_perfetto_free)

/* A PgObserver.item, whose `data` is the trace. It feeds the selection. */
void pg_perfetto_add(const PgModel *model, const PgItem *item, void *data);

/* Writes what is known only at the end. */
void pg_perfetto_finish(PgPerfetto *trace);
