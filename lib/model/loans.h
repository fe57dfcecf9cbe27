/*
 * Lets fork copy no pages. The child borrows its parent's pages: it counts them as its own, but
 * they stay out of its table, and it does not yet own their frames. A page is handed over just
 * before either process changes it, so a short child costs only the pages that it uses.
 *
 * Indices are those of the processes' tables (see aliases.h). Only the model uses this.
 */
#pragma once

#include "lib/model/model.h"

typedef struct PgLoans PgLoans;

/* Lends a new child the pages that fork copies. */
void pg_loans_make(PgModel *model, PgProcess *child, PgProcess *parent);

/* Frees a process's side of its loans, and tells no other process. `loans` may be NULL. */
void pg_loans_free(PgLoans *loans);

/* The functions below are only for a process whose `loans` is not NULL. */

/* Puts what the process has borrowed of a range into its table. Call it before using the range. */
void pg_loans_collect(PgModel *model, PgProcess *process, uint64_t first, uint64_t end);

/* Calls `visitor` for each page of a range that the process has borrowed, and changes nothing. */
void pg_loans_visit(const PgProcess *process, uint64_t first, uint64_t end,
                    void (*visitor)(void *data, uint64_t index, const PgPage *page), void *data);

/* Hands a page over to those who have borrowed it. Call it before changing the page. */
void pg_loans_before_change(PgModel *model, PgProcess *process, uint64_t index);

/* Gives up what the process has borrowed of a range, and takes that off its counts. */
void pg_loans_forget(PgModel *model, PgProcess *process, uint64_t first, uint64_t end);

/* Collects all that the process has borrowed, and ends those loans. */
void pg_loans_settle(PgModel *model, PgProcess *process);

/* Ends all loans from and to the process, and hands no page over. Its `loans` is then NULL. */
void pg_loans_end(PgProcess *process);
