/* Page events as rows of CSV or as lines of JSON, with the same fields in both. */
#pragma once

#include "analysis/names.h"
#include "stream/item.h"

typedef enum {
    PG_EVENTS_CSV,
    PG_EVENTS_JSONL,
} PgEventsFormat;

/* `with_lines` adds the fields `source`, `line` and `inlined`, which take debug files to fill. */
void pg_events_append_csv_header(GString *out, gboolean with_lines);

/* Appends the line of a page event that `model` has just applied. */
void pg_events_append(GString *out, PgEventsFormat format, gboolean with_lines,
                      const PgModel *model, PgNames *names, const PgItem *item);

/* Likewise for FileUse notes, which have columns of their own. */
void pg_events_append_file_header(GString *out);
void pg_events_append_file_use(GString *out, PgEventsFormat format, const PgModel *model,
                               const PgItem *item);
