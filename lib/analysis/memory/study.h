/*
 * The whole answer to "where did the memory go?" for a run that has been read to its end. Only then
 * is its peak known, so a study keeps the run's compressed batches, and replays them up to there.
 */
#pragma once

#include "lib/analysis/memory/bill.h"
#include "lib/analysis/memory/watch.h"

/* All zeroes asks for the peak. */
typedef struct {
    /*
     * The marks "peak" and "end" stand for those instants, unless the run has a mark of that name.
     */
    PgMoment at;
    uint64_t idle_ns; /* If this is 0, pg_watch_choose_idle_ns() decides. */
    gboolean wants_history;
} PgStudyRequest;

typedef enum {
    PG_AT_PEAK,
    PG_AT_END,
    PG_AT_CHOSEN,
} PgAt;

/* What there is to say of a run's memory. It only borrows what it points to. */
typedef struct {
    const PgModel *model;
    PgInstant peak;
    PgInstant end;
    PgLatestKill kill;
    PgAt at;
    const PgCensus *census;
    /*
     * The memory that was freed or pinned mattered most at this census. It is NULL if that is
     * `census`.
     */
    const PgCensus *waste;
    uint64_t teardown_ns; /* This is what pg_history_find_teardown() gives for `census`. */
    /*
     * These are the PgForkCopy up to a moment that was asked for, and otherwise those of the whole
     * span.
     */
    const GArray *copies;
    const PgCurve *curve;     /* It is NULL if the run has no samples. */
    const PgBill *bill;       /* It is NULL unless this is all of a cgroup. */
    const PgHistory *history; /* It is NULL unless it was asked for. */
} PgMemoryAnswer;

/* Tells whether `waste` has enough more freed and pinned than `census` to be worth telling. */
gboolean pg_waste_stands_out(const PgCensus *waste, const PgCensus *census);

typedef struct PgStudy PgStudy;

/* Adds a study to a pass, before the replay. The pass owns the result, which borrows `request`. */
PgStudy *pg_study_add(PgPass *pass, const PgStudyRequest *request);

/*
 * Returns the answer, which the study owns, once the pass is finished. It fails if the run does not
 * have the moment that was asked for.
 */
const PgMemoryAnswer *pg_study_answer(PgStudy *study, GError **error);
