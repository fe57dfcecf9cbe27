/* Picks page events out of a replay, by process, mapping, kind and time. */
#pragma once

#include "model/model.h"
#include "stream/item.h"
#include "symbols/address_space.h"

/* One end of the span of time. All zeroes is no limit. */
typedef struct {
    const char *mark; /* the first of that name that comes in turn */
    gboolean is_time;
    gboolean is_absolute; /* on the run's clock, rather than from its start */
    uint64_t time_ns;
} PgMoment;

/* An event must meet every part, and one entry of each list. A NULL list takes all. */
typedef struct {
    GArray *pids;   /* uint32_t */
    GStrv programs; /* patterns with * and ?, for pg_process_name() */
    GStrv mappings; /* likewise, for the whole name or its last part */
    uint32_t kinds; /* a bit for each Pagein__Kind; 0: all */
    PgMoment from;
    PgMoment until; /* exclusive */
} PgCriteria;

/* Borrows both. Start it as {.criteria = ..., .model = ...}. */
typedef struct {
    const PgCriteria *criteria;
    const PgModel *model;
    gboolean has_begun;
    gboolean has_ended;
    uint64_t taken_count;
} PgSelection;

/* Give it each item that the model has just applied. Only a page event is ever taken. */
gboolean pg_selection_takes(PgSelection *selection, const PgItem *item);

/* Whether the latest item lay in the span of time. */
static inline gboolean pg_selection_is_open(const PgSelection *selection)
{
    return selection->has_begun && !selection->has_ended;
}

/* `process` may be NULL, for the kernel's own events. */
gboolean pg_selection_has_process(const PgSelection *selection, const PgProcess *process);

/* After the replay: FALSE if a mark never came. */
gboolean pg_selection_check(const PgSelection *selection, GError **error);

/* The mapping that a page event's address lies in; NULL if it has no address, or that has none. */
const PgMapping *pg_event_mapping(const PgProcess *process, const PgItem *item);
