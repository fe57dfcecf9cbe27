/* The tables of a summary, as `pagein report` and `pagein top` show them. */
#pragma once

#include "lib/analysis/summary/summary.h"
#include "lib/model/model.h"
#include "lib/recording/counts.h"
#include "lib/report/document.h"

/* What a view's rows are drawn from, and where they go. */
typedef struct {
    PgDocument *document;
    const PgModel *model;
    const PgRow *total;
    gboolean is_brief; /* A command starts with its program's name, and may be cut short. */
} PgViewWriter;

typedef struct PgSummaryView PgSummaryView;
struct PgSummaryView {
    const char *name; /* This is the name that `--by` takes. */
    const char *key;  /* This is the view's key in the JSON report. */
    const char *title;
    const char *about;    /* This is the view's line of help. */
    const char *if_empty; /* This says why a run may have no rows, and how to get some. */
    PgView view;
    PgOrder order;
    /* A view has either `put_cells`, which puts the cells of one PgRow, or `put_rows`. */
    void (*put_cells)(const PgViewWriter *writer, const PgRow *row);
    void (*put_rows)(const PgViewWriter *writer, const PgSummary *summary);
};

/* The views, in the order of the JSON report. The array ends with an entry that has no name. */
extern const PgSummaryView pg_summary_views[];

/* Finds a view by its name or its key. It returns NULL if there is none. */
const PgSummaryView *pg_summary_view(const char *name);

/* Returns a few words on what a view lacks because the run is a counted one, or else NULL. */
const char *pg_view_shortfall(const PgSummaryView *view, const PgModel *model);

/*
 * Puts a table of all of a view's rows. The view of mappings, which can be very large, is held in
 * memory for only one process at a time.
 */
void pg_put_view(PgDocument *document, const PgSummaryView *view, const PgModel *model,
                 PgSummary *summary);

/* Puts a titled table of a view's highlights, of which a terminal shows at most `max_rows`. */
void pg_put_top_of_view(PgDocument *document, const PgSummaryView *view, const PgModel *model,
                        PgSummary *summary, size_t max_rows);

/*
 * Returns a new text such as "zero" or "zero 12, file 3" for a stack's row, or NULL if it has none.
 */
char *pg_row_causes(const PgRow *row);
