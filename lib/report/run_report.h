/* The documents of `pagein report`. docs/reference/reports.md lists their fields. */
#pragma once

#include "lib/analysis/findings/findings.h"
#include "lib/analysis/memory/study.h"
#include "lib/analysis/pass.h"
#include "lib/analysis/summary/first_runs.h"
#include "lib/analysis/summary/line_counts.h"
#include "lib/analysis/summary/summary.h"
#include "lib/analysis/timeline/timeline.h"
#include "lib/model/gaps.h"
#include "lib/report/document.h"

/* The run that a report is about, once it has been replayed. */
typedef struct {
    const PgPass *pass;
    const char *source;
    const PgGaps *gaps;
    GStrv filter_words; /* The options that made the filter, or NULL. */
    const char *from;   /* `from` and `until` are as the user typed them, or NULL. */
    const char *until;
    const PgFindings *findings;
    const PgLevels *levels;       /* It is NULL unless the document has pictures. */
    const PgResidency *residency; /* It is NULL if the run does not say what was resident. */
    const PgMemoryAnswer *memory; /* It is NULL unless there are pictures and a residency. */
} PgReportedRun;

/*
 * Puts the whole report. People get the findings first, and then the main rows of the views that
 * matter. Programs get every row of every view.
 */
void pg_put_summary(PgDocument *document, const PgReportedRun *run, PgSummary *summary);

/* Puts only the totals of a summary, with those of `residency` unless that is NULL. */
void pg_put_totals(PgDocument *document, const PgModel *model, PgSummary *summary,
                   const PgResidency *residency);

void pg_put_lines(PgDocument *document, const PgModel *model, const PgLineCounts *lines);

/* Puts the report of a breakpoint recording. `view` is "file", "function", or NULL for both. */
void pg_put_first_runs(PgDocument *document, const PgModel *model, const PgFirstRuns *runs,
                       const char *view);
