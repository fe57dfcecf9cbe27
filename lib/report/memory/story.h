/* The sentences with which `pagein memory` and the viewer's Memory tab open. */
#pragma once

#include "lib/analysis/memory/study.h"
#include "lib/recording/long_run.h"
#include "lib/report/document.h"

typedef struct {
    PgProse kind; /* It is PG_PROSE_ANSWER, PG_PROSE_POINT, PG_PROSE_ADVICE or PG_PROSE_REMARK. */
    char *text;   /* It is printable. */
} PgSentence;

/*
 * Returns a new array of PgSentence, which frees their texts. They say what was resident, who owned
 * it, what could be given back, which limit to set, and what the run cannot tell.
 */
GArray *pg_memory_story(const PgMemoryAnswer *answer);

/* Returns a time as it is shown and typed, which is a date or counts from the run's start. */
static inline PgValue pg_moment(const PgModel *model, uint64_t time_ns)
{
    if (pg_model_shows_dates(model))
        return pg_date(pg_run_wall_ns(model->header, time_ns) / 1000000000);
    return pg_time(time_ns - MIN(model->header->start_time_ns, time_ns));
}

/* Returns a word or two on how an owner of this kind came by its memory, such as "allocated". */
const char *pg_owner_kind_words(PgOwnerKind kind);

/* Returns a new string with the nearest callers of an owner's place, or NULL if it has none. */
char *pg_owner_callers(const PgMemoryOwner *owner);

/* Tells whether an amount is large enough to speak of. */
gboolean pg_amount_matters(const PgCensus *census, PgAmount amount);
