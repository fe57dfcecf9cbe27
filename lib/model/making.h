/* Decides which maker (see makers.h) each page has. Only the model calls these functions. */
#pragma once

#include "lib/model/page.h"

/*
 * Returns the maker of the nth page of an event, which is about to put the page into `frame`. If
 * the event copies a page that a fork had shared, this says so in the model's step.
 */
uint32_t pg_making_choose(PgModel *model, PgPageRef page, const PgItem *item, uint32_t n,
                          uint64_t frame);

/* Finds the maker of the new pages of a KIND_MAP event that has no file. Call it before those. */
void pg_making_begin_map(PgModel *model, PgProcess *process, const PgItem *item);

/* Gives the pages that a system call has just mapped to the code that made the call. */
void pg_making_apply_populate(PgModel *model, PgProcess *process, const Pagein__Populate *note);
