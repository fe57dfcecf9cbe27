/* Works out the pictures of a run, and puts them into a document that has pictures. */
#pragma once

#include "lib/report/pictures.h"

/* Puts the timeline, with the spans of the first `max_findings` findings. */
void pg_put_run_timeline(PgDocument *document, const PgModel *model, const PgLevels *levels,
                         const PgFindings *findings, guint max_findings);

void pg_put_run_flame(PgDocument *document, const PgModel *model, PgSummary *summary);

/* Puts the flame graph of the change between two runs. */
void pg_put_change_flame(PgDocument *document, const PgUsage *before, const PgUsage *after);
