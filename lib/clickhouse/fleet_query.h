/* Answers questions about a fleet's runs from its tables in ClickHouse. */
#pragma once

#include "lib/clickhouse/client.h"

/* An answer has at most this many rows, because one statement must list all of their runs. */
#define FLEET_MAX_ROWS 5000

/* A subject says what each row of an answer is about, such as a host or a function. */
typedef struct {
    const char *name;
    /* `key` is the subject's column in `counts`, and its field in JSON. It is NULL for runs. */
    const char *key;
    const char *title;
} FleetSubject;

typedef struct {
    const char *name;
    const char *sql;
    const char *words;
} FleetMeasure;

/* Each returns the static subject or measure with this name, or NULL if the name is unknown. */
const FleetSubject *fleet_subject(const char *name);
const FleetMeasure *fleet_measure(const char *name);

typedef struct {
    const FleetSubject *subject;
    /* If `measure` is NULL, faults are measured, or first touches if there are no faults. */
    const FleetMeasure *measure;
    /* Each of these five strings is a pattern to match, or NULL to match everything. */
    char *label;
    char *host;
    char *program;
    char *file;
    char *function;
    uint64_t since_s; /* This and `until_s` count from 1970. 0 means no bound. */
    uint64_t until_s;
    int limit;
    const char *compared[2]; /* These are the two labels of a difference, or else NULL. */
    gboolean totals; /* A difference compares the labels' totals, not their means per run. */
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

/* The totals of all that matches a question, or of one of the two labels that it compares. */
typedef struct {
    uint64_t run_count;
    uint64_t host_count;
    uint64_t lost_count;
    uint64_t split_run_count; /* These runs are on several collectors, and whole on none. */
    /*
     * Light runs have this many faults without a file, and without a function. A pattern for files
     * or functions leaves them in these two, since it may be about them.
     */
    uint64_t fileless_count;
    uint64_t unsampled_count;
    uint64_t sums[FLEET_SUM_COUNT];
} FleetTotal;

/*
 * The run that contributes most to a row. A string is NULL if it is not known, both here and in
 * FleetRow.
 */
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
    /* A difference has a value and a leader for each label. Other answers set only `leaders[0]`. */
    double values[2];
    FleetRun leaders[2];
} FleetRow;

typedef struct {
    const FleetMeasure *measure;
    FleetTotal totals[2]; /* Only a difference has the second. */
    GArray *rows;         /* These are FleetRow. */
    GStringChunk *strings;
} FleetAnswer;

/*
 * Returns a new answer, or NULL with `error` set. If a shard cannot be reached, the function fails
 * rather than answer without that shard's rows.
 */
FleetAnswer *fleet_ask(PgClickhouse *server, const FleetQuestion *question, GError **error);

void fleet_answer_free(FleetAnswer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FleetAnswer, fleet_answer_free)

static inline gboolean fleet_has_faults(const FleetTotal *total)
{
    return total->sums[FLEET_MINOR_FAULTS] || total->sums[FLEET_MAJOR_FAULTS];
}
