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

/* New rows for a table: unknown names and commands are spelled out, and callers get rows. A brief
 * command has its program's name in place of the path, and may be cut short. */
json_t *cli_view_for_text(unsigned view, const json_t *rows, gboolean is_brief);

/* A new printable string: a command, cut short if it would take over an overview. */
char *cli_brief_command(const char *const *words, glong max_characters);
