/* The tables of `pagein report` and `pagein top`: their names, their fields and their columns. */
#pragma once

#include "analysis/summary.h"
#include "table.h"

typedef enum {
    CLI_VIEW_INTERVAL = PG_VIEW_COUNT, /* the others are the PgView values */
    CLI_VIEW_LATENCY,
    CLI_VIEW_COUNT
} CliViewId;

typedef struct {
    const char *name; /* for --by */
    const char *key;  /* in the JSON report */
    const char *title;
    PgOrder order;
    const CliColumn *touch_columns;
    const CliColumn *fault_columns;
    const char *if_empty; /* why a run may have no rows, and how to get some */
} CliView;

extern const CliView cli_views[CLI_VIEW_COUNT];

/* Whether a run is one of the kernel's faults, and not of first touches. */
gboolean cli_has_faults(const PgModel *model);

const CliColumn *cli_view_columns(unsigned view, const PgModel *model);

/* Sets "faults", "minor_faults" and "major_faults". Each is null if the run cannot know it. */
void cli_set_faults(json_t *row, const PgModel *model, uint64_t minor_count, uint64_t major_count);

/* The columns for those. A table shows the sum only where its parts are not known. */
#define CLI_FAULT_COLUMNS                                                                          \
    {"faults", "Faults", CLI_COUNT}, {"minor_faults", "Minor", CLI_COUNT},                         \
    {                                                                                              \
        "major_faults", "Major", CLI_COUNT                                                         \
    }
void cli_hide_sum_of_faults(json_t *row);

/*
 * Changes a view's row into one for a table, and passes it on: unknown names and commands are
 * spelled out, and each caller gets a row. A brief command has its program's name in place of the
 * path, and may be cut short.
 */
void cli_row_for_text(json_t *row, gboolean is_brief, CliRowSink sink);

/* A new array of what cli_row_for_text() makes of each of `rows`, with brief commands. */
json_t *cli_rows_for_overview(const json_t *rows);

/* A new printable string: a command, cut short if it would take over an overview. */
char *cli_brief_command(const char *const *words, glong max_characters);
