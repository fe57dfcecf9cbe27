/* The rows of the table `counts`: the sums of each run, minute and site. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "lib/recording/counts.h"

/* Where events happened. A name that is not known is "". */
typedef struct {
    const char *program;
    const char *file;     /* that the page lies in */
    const char *function; /* that needed the page */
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

/* Begins an insert, in the memory of the one before. */
void count_rows_start(CountRows *rows, uint16_t day, uint64_t insert_id);

/* Each run's rows lie between these two. `origin` is its host and label, encoded. */
void count_rows_begin_run(CountRows *rows, uint64_t copy, const GString *origin);
void count_rows_end_run(CountRows *rows);

/* Lasts until the run's rows end. */
Site *count_rows_site(CountRows *rows, const SiteNames *names);

/* The same for the same names, on every collector. */
uint64_t site_id(const Site *site);

/* The sums to add to, until the next call. A minute that comes again gets more rows. */
Counts *count_rows_at(CountRows *rows, Site *site, uint64_t wall_ns);

/* The memory that they take. */
size_t count_rows_bytes(const CountRows *rows);

/* Of the runs that have ended, in ClickHouse's format RowBinary. */
const GString *count_rows_encoded(const CountRows *rows);
