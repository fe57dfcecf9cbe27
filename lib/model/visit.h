/*
 * Reads a process's pages by their addresses, without settling the model first. So it serves an
 * observer in the middle of a replay, and it copies nothing for a fork.
 */
#pragma once

#include "lib/model/model.h"

typedef enum {
    PG_OWN_PAGES = 1 << 0,
    /* The process has these from a fork, and they still lie in the table of an ancestor. */
    PG_BORROWED_PAGES = 1 << 1,
    PG_ALL_PAGES = PG_OWN_PAGES | PG_BORROWED_PAGES,
} PgPageChoice;

/* A visit, and all that it points to, lasts only until the visitor returns. */
typedef struct {
    const PgProcess *process;
    uint64_t index; /* This is the page's address divided by the page size. */
    const PgPage *page;
    PgRegion region; /* Its `mapping` is NULL if the run does not say what is mapped there. */
    gboolean is_borrowed;
} PgVisit;

typedef void (*PgVisitor)(void *data, const PgVisit *visit);

/* Visits each chosen page that is not fresh. The visitor must not change any process's pages. */
void pg_process_visit_pages(const PgModel *model, const PgProcess *process, PgPageChoice choice,
                            PgVisitor visitor, void *data);

/* Returns the process's page at an index, or NULL if it is fresh. */
const PgPage *pg_process_page(const PgProcess *process, uint64_t index);
