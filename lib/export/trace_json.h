/* The syntax of the JSON trace format: begin an event, add its arguments, and end it. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

/* Initialise a writer as {.out = ..., .origin_ns = ...}. */
typedef struct {
    FILE *out;
    uint64_t origin_ns; /* the time that the trace calls 0 */
    GString *text;
    gboolean has_arguments;
} PgTraceJson;

typedef enum {
    PG_TRACE_SLICE,
    PG_TRACE_COUNTER,
    PG_TRACE_METADATA,
    PG_TRACE_THREAD_INSTANT,
    PG_TRACE_PROCESS_INSTANT,
    PG_TRACE_GLOBAL_INSTANT,
} PgTracePhase;

typedef struct {
    PgTracePhase phase;
    const char *category;
    const char *name;
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
    /* Only a slice has a duration. If it is 0, the slice becomes an instant. */
    uint64_t duration_ns;
} PgTraceEvent;

void pg_trace_begin(PgTraceJson *json, PgTraceEvent event);
void pg_trace_end(PgTraceJson *json);

/* Adds a text argument to the present event, unless the text is empty or NULL. */
void pg_trace_text(PgTraceJson *json, const char *key, const char *text);
void pg_trace_number(PgTraceJson *json, const char *key, uint64_t number);
void pg_trace_address(PgTraceJson *json, const char *key, uint64_t address);

/* Ends the list of events. The arguments that follow describe the whole trace. */
void pg_trace_begin_epilogue(PgTraceJson *json);
void pg_trace_end_epilogue(PgTraceJson *json);

void pg_trace_clear(PgTraceJson *json);
