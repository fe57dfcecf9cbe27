/*
 * One pass over a run: a filter, and the analyses that share a replay of it.
 *
 *     g_autoptr(PgPass) pass = pg_pass_new(model, filter);
 *     PgSummary *summary = pg_pass_add(pass, &pg_summary_analysis);
 *     if (pg_replay(source, model, &pass->observer, NULL, error) && pg_pass_finish(pass, error))
 *         ... read the summary ...
 */
#pragma once

#include "lib/analysis/filter.h"
#include "lib/analysis/names.h"
#include "lib/model/model.h"
#include "lib/model/step.h"
#include "lib/recording/facts.h"

typedef struct PgPass PgPass;

/* The interface of every analysis. Its result is the object that `start` returns. */
typedef struct {
    /* A run must hold one of these facts to be analysed. It is 0 if any run will do. */
    PgFacts needs;
    /* The analysis reads only notes, so a model that keeps only names is enough for it. */
    gboolean reads_only_notes;
    void *(*start)(const PgPass *pass);
    /*
     * This sees every step, even one that the filter leaves out, because what is counted may depend
     * on such a step: a refault needs the earlier eviction. It should count each step by the step's
     * weight.
     */
    void (*observe)(void *result, const PgStep *step);
    /* The remaining functions may be NULL. PgObserver describes the next three. */
    void (*page_changed)(void *result, const PgProcess *process, PgPage before, PgPage after);
    void (*hold_changed)(void *result, const PgHold *hold); /* See pg_pass_want_holds(). */
    gboolean (*frame)(void *result, const Pagein__Frame *frame);
    void (*finish)(void *result); /* It is called once, after the last step. */
    GDestroyNotify free;
} PgAnalysis;

/* Read the fields of the first group freely. */
struct PgPass {
    const PgModel *model;
    const PgFilter *filter; /* It is NULL if everything counts. */
    PgNames *names;
    PgObserver observer; /* Give this to the replay. */
    gboolean has_begun;  /* The replay has reached the start of the filter's span. */
    gboolean has_ended;  /* The replay has reached the end of the span, and no new start. */
    gboolean took_any;   /* Some of what the run is about has passed the filter. */
    gboolean is_finished;
    uint64_t span_count;    /* The span has begun this many times. */
    gboolean has_stray_end; /* The mark that ends a repeated span came between two spans. */

    GArray *members;
    uint64_t begin_ns;
    uint64_t end_ns;
    const PgProcess *judged_process;
    gboolean takes_process;
    const PgMapping *judged_mapping;
    gboolean takes_mapping;
    uint32_t judged_tid;
    gboolean takes_thread;
    /* If the span repeats, this says how deep in it each thread is. */
    GHashTable *openers;
};

/* Returns a new pass, which borrows `model` and keeps a reference to `filter`. */
PgPass *pg_pass_new(PgModel *model, PgFilter *filter);
void pg_pass_free(PgPass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPass, pg_pass_free)

/* Starts an analysis before the replay, and returns its result, which the pass owns. */
void *pg_pass_add(PgPass *pass, const PgAnalysis *analysis);

/* Adds an analysis whose result the caller has made, and so needs no `start`. */
void pg_pass_join(PgPass *pass, const PgAnalysis *analysis, void *result);

/* From now on, the analyses' `hold_changed` are called. That takes time for every page. */
void pg_pass_want_holds(const PgPass *pass);

/*
 * Finishes the analyses. It fails if the filter asks for a mark or for cgroups that the run does
 * not have, since the results would then be mistaken for those of a quiet run.
 */
gboolean pg_pass_finish(PgPass *pass, GError **error);

/* Gives the part of the run so far that lies within the filter's span, on the run's clock. */
void pg_pass_span(const PgPass *pass, uint64_t *begin_ns, uint64_t *end_ns);

/* Tells whether the item reaches a moment, and sets `time_ns` to when that was. */
gboolean pg_pass_reaches(const PgPass *pass, const PgMoment *moment, const PgItem *item,
                         uint64_t *time_ns);

/*
 * Fails with a message that the mark `wanted` never came. `after` names the moment from which the
 * mark was awaited, or is NULL if that was the start.
 */
gboolean pg_fail_for_mark(const PgModel *model, const char *wanted, const char *after,
                          GError **error);
