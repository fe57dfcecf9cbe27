/* Turns the times that a user has typed into the part of a run that is to be read for them. */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/source.h"

/* All zeroes asks for no time. */
typedef struct {
    const char *from; /* These two are WHENs, or NULL. They are interned strings. */
    const char *until;
    /* A long run is read for this long after a lone `from`, or before a lone `until`. 0 is an hour.
     */
    uint64_t length_ns;
    gboolean lacks_lead_in; /* The causes before `from` would not fit into a part. */
} RunSpan;

/* Each time is on the run's clock. */
typedef struct {
    uint64_t from_ns;
    uint64_t until_ns;      /* It is 0 unless the span has an `until`. */
    uint64_t read_from_ns;  /* Reading starts at the last checkpoint up to this time. */
    uint64_t read_until_ns; /* The part is full at this time, unless it is 0. */
    uint64_t length_ns; /* The parts beside this one are this long. It is 0 unless the run is. */
} RunPlace;

/* Finds a span in a source that has just been opened. It may read the source's marks to do so. */
gboolean run_span_place(const RunSpan *span, const PgSource *source, const PgSourceOptions *options,
                        RunPlace *place, GError **error);

/* Finds a WHEN in a model that has had all of its run so far. */
gboolean run_span_find(const char *when, const PgModel *model, uint64_t *time_ns, GError **error);
