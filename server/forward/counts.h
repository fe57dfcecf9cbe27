/* The rows of the table `counts`: the sums of each run, minute and site. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "lib/recording/counts.h"

/* Where events happened. A name that is not known is "". */
typedef struct {
    const char *program;
    const char *file;     /* the file that the page lies in */
    const char *function; /* the function that needed the page */
    const char *object;   /* the function's file */
} SiteNames;

extern const SiteNames no_names;

typedef struct {
    PgCounts events;
    uint64_t lost;
} Counts;

typedef struct Site Site;
typedef struct CountRows CountRows;

CountRows *count_rows_new(void);
void count_rows_free(CountRows *rows);

/* Begins an insert. It drops the rows of the previous insert, and reuses their memory. */
void count_rows_start(CountRows *rows, uint16_t day, uint64_t insert_id);

/*
 * Call the first of these before a run's rows, and the second after them. `origin` holds the run's
 * host and label, encoded, and must last until the second call.
 */
void count_rows_begin_run(CountRows *rows, uint64_t copy, const GString *origin);
void count_rows_end_run(CountRows *rows);

/*
 * Returns the site with these names, making it if need be. `rows` owns the site, which lasts until
 * count_rows_end_run().
 */
Site *count_rows_site(CountRows *rows, const SiteNames *names);

/* Returns the site's id. Equal names give the same id on every collector. */
uint64_t site_id(const Site *site);

/*
 * Returns the sums of a site in the minute of `wall_ns`. The caller may add to them until the next
 * call. If the run comes back to an earlier minute, that minute gets more rows.
 */
Counts *count_rows_at(CountRows *rows, Site *site, uint64_t wall_ns);

/* Returns how many bytes of memory the rows and their sites take. */
size_t count_rows_bytes(const CountRows *rows);

/*
 * Returns the rows of the runs that count_rows_end_run() has ended, in ClickHouse's format
 * RowBinary. `rows` owns the string.
 */
const GString *count_rows_encoded(const CountRows *rows);
