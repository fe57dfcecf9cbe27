/* Questions to a fleet's tables. Each answer is JSON, as docs/fleet.md describes it. */
#pragma once

#include "stream/clickhouse/client.h"
#include "table.h"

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

/* Fails rather than answer without a shard. */
json_t *fleet_ask(PgClickhouse *server, const FleetQuestion *question, GError **error);
