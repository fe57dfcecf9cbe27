/* The rows of one insert, for the tables of lib/clickhouse/schema.c. */
#pragma once

#include "lib/clickhouse/client.h"
#include "server/forward/counts.h"
#include "server/forward/progress.h"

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

/* Lasts until the run's rows end. */
Site *rows_site(Rows *rows, const SiteNames *names);

/* The sums to add to at one of the run's times, until the next call. */
Counts *rows_counts(Rows *rows, Site *site, uint64_t time_ns);

/* `number` counts the run's events from 1. */
void rows_add_event(Rows *rows, const PgItem *item, uint64_t number, uint32_t pid, uint64_t site);

uint64_t rows_event_count(const Rows *rows);

/* Sends the rest, and tells whether all was acknowledged. */
gboolean rows_send(Rows *rows, GError **error);

/* Tells every query to leave out the rows of an insert, whenever and wherever they arrive. */
gboolean rows_void(uint64_t insert_id, PgClickhouse *server, GError **error);
