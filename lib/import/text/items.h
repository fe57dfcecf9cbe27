/*
 * Turns the records of a text file into the items of a run. The file says less than a recording:
 * - An item's time is its clock, whose rate is not known.
 * - Only pages of code have mappings, whose offsets mean nothing.
 * - Each code address is a symbol of its own, and its name is the whole description.
 * - A gap in the numbers is a loss, and a step back begins another process.
 */
#pragma once

#include "lib/import/text/parse.h"
#include "lib/recording/batch_writer.h"

#define PG_TEXT_PAGE_BYTES 4096

typedef struct PgTextItems PgTextItems;

/*
 * Returns a new converter, which borrows `writer`. The lines that come before any banner belong to
 * the process `pid`, which may be 0.
 */
PgTextItems *pg_text_items_new(PgBatchWriter *writer, uint32_t pid);
void pg_text_items_free(PgTextItems *items);

/* Adds a record, which must be a banner or a touch, to the run. The caller keeps the record. */
void pg_text_items_add(PgTextItems *items, const PgTextRecord *record);

/*
 * Returns the command of the banner that is in force, which `items` owns, or NULL if it has none.
 */
const char *const *pg_text_items_command(const PgTextItems *items);
