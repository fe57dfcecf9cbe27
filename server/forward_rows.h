/* The rows of one insert, for the tables of stream/clickhouse/schema.c. */
#pragma once

#include "forward_store.h"
#include "stream/clickhouse/client.h"

/* Where events happened. A name that is not known is "". */
typedef struct {
    const char *program;
    const char *file;     /* that the page lies in */
    const char *function; /* that needed the page */
    const char *object;   /* the function's file */
} Site;

/* Of one run, in one minute, at one site. */
typedef struct {
    uint64_t site;
    uint64_t touches;
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t latency_ns;
    uint64_t swap_ins;
    uint64_t swap_outs;
    uint64_t lost;
} Counts;

typedef struct Rows Rows;

Rows *rows_new(void);
void rows_free(Rows *rows);

/* Begins an insert, in the memory of the one before. Events may be sent from now on. */
void rows_start(Rows *rows, const Ticket *ticket, PgClickhouse *server);

/* Whether they are enough for one insert. */
gboolean rows_are_full(const Rows *rows);

/* Each run's rows lie between these two. The header must last until the second. */
void rows_begin_run(Rows *rows, const Pagein__RunHeader *header, uint64_t copy);
void rows_end_run(Rows *rows, const Run *run, const Progress *progress, const char *source);

/* The minute since 1970 of one of the run's times. */
uint32_t rows_minute(const Rows *rows, uint64_t time_ns);

/* The counts to add to, which last until the run's rows end. */
Counts *rows_counts(Rows *rows, uint32_t minute, const Site *site);

/* `number` counts the run's events from 1. */
void rows_add_event(Rows *rows, const PgItem *item, uint64_t number, uint32_t pid, uint64_t site);

uint64_t rows_event_count(const Rows *rows);

/* Sends the rest, and tells whether all was acknowledged. */
gboolean rows_send(Rows *rows, GError **error);

/* Tells every query to leave out the rows of an insert, whenever and wherever they arrive. */
gboolean rows_void(uint64_t insert_id, PgClickhouse *server, GError **error);
