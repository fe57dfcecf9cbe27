/* The rows of one insert, for the tables of lib/clickhouse/schema.c. */
#pragma once

#include "lib/clickhouse/client.h"
#include "server/forward/counts.h"
#include "server/forward/progress.h"
#include "server/store/store.h"

typedef struct Rows Rows;

Rows *rows_new(void);
void rows_free(Rows *rows);

/*
 * Begins an insert, and reuses the memory of the previous one. From now on, events may be sent to
 * `server` as they are added.
 */
void rows_start(Rows *rows, const Ticket *ticket, PgClickhouse *server);

/*
 * Returns whether the insert should end, because it has enough rows or because a part has failed.
 */
gboolean rows_are_full(const Rows *rows);

/*
 * Call the first of these before a run's rows, and the second after them. The header must last
 * until the second call.
 */
void rows_begin_run(Rows *rows, const Pagein__RunHeader *header, uint64_t copy);
void rows_end_run(Rows *rows, const Run *run, const Progress *progress, const char *source);

/* Returns the site with these names. `rows` owns the site, which lasts until rows_end_run(). */
Site *rows_site(Rows *rows, const SiteNames *names);

/*
 * Returns the sums of a site at `time_ns` on the run's clock. The caller may add to them until the
 * next call.
 */
Counts *rows_counts(Rows *rows, Site *site, uint64_t time_ns);

/* Adds the row of one event. `number` counts the run's events from 1. */
void rows_add_event(Rows *rows, const PgItem *item, uint64_t number, uint32_t pid, uint64_t site);

uint64_t rows_event_count(const Rows *rows);

/* Sends the rows that have not been sent yet. Fails unless the whole insert was acknowledged. */
gboolean rows_send(Rows *rows, GError **error);

/* Tells every query to leave out the rows of an insert, whenever and wherever they arrive. */
gboolean rows_void(uint64_t insert_id, PgClickhouse *server, GError **error);
