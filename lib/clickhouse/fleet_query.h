/* Questions to a fleet's tables.  */
#pragma once

#include "lib/clickhouse/client.h"

/* The names of an answer's runs must fit one statement. */
#define FLEET_MAX_ROWS 5000

/* What each row is about. */
typedef struct {
    const char *name;
    const char *key; /* its column in `counts`, and its field in JSON; NULL for a run */
    const char *title;
} FleetSubject;

typedef struct {
    const char *name;
    const char *sql;
    const char *words;
} FleetMeasure;

/* NULL for an unknown name. */
const FleetSubject *fleet_subject(const char *name);
const FleetMeasure *fleet_measure(const char *name);

typedef struct {
    const FleetSubject *subject;
    const FleetMeasure *measure; /* NULL: faults, or without any, first touches */
    /* Patterns, or NULL. */
    char *label;
    char *host;
    char *program;
    char *file;
    char *function;
    uint64_t since_s; /* since 1970 */
    uint64_t until_s;
    int limit;
    const char *compared[2]; /* the labels of a difference, or NULL */
    gboolean totals;         /* compare those, and not the means for a run */
} FleetQuestion;

/* These are in the order of `fleet_sums`. */
typedef enum {
    FLEET_MINOR_FAULTS,
    FLEET_MAJOR_FAULTS,
    FLEET_LATENCY,
    FLEET_SWAP_INS,
    FLEET_SWAP_OUTS,
    FLEET_TOUCHES,
    FLEET_SUM_COUNT
} FleetSum;

/* These are the columns of `counts` that hold the sums, which JSON has by the same names. */
extern const char *const fleet_sums[FLEET_SUM_COUNT];

/* All that matches a question, or one of the two labels that it compares. */
typedef struct {
    uint64_t run_count;
    uint64_t host_count;
    uint64_t lost_count;
    uint64_t split_run_count; /* These runs are on several collectors, and whole on none. */
    uint64_t sums[FLEET_SUM_COUNT];
} FleetTotal;

/* The run that has most of a row. Like a row's names, each string is NULL if it is not known. */
typedef struct {
    const char *source;
    const char *host;
    const char *label;
    const char *command;
    uint64_t start_s;
} FleetRun;

typedef struct {
    const char *name;
    const char *file; /* This is the file of a function. */
    uint64_t run_count;
    uint64_t sums[FLEET_SUM_COUNT];
    /* A difference has these for each label. Any other answer has only the first run. */
    double values[2];
    FleetRun leaders[2];
} FleetRow;

typedef struct {
    const FleetMeasure *measure;
    FleetTotal totals[2]; /* Only a difference has the second. */
    GArray *rows;         /* These are FleetRow. */
    GStringChunk *strings;
} FleetAnswer;

/* Fails rather than answer without a shard. */
FleetAnswer *fleet_ask(PgClickhouse *server, const FleetQuestion *question, GError **error);

void fleet_answer_free(FleetAnswer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FleetAnswer, fleet_answer_free)

static inline gboolean fleet_has_faults(const FleetTotal *total)
{
    return total->sums[FLEET_MINOR_FAULTS] || total->sums[FLEET_MAJOR_FAULTS];
}
