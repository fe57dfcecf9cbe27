/* How each note changes the model. */
#pragma once

#include "lib/model/model.h"

#define PG_ANY_PROTECTION (PROT_READ | PROT_WRITE | PROT_EXEC)

/* Returns the model's file with this id, which is made if it is new. Returns NULL for the id 0. */
PgFile *pg_notes_file(PgModel *model, uint32_t id);

/*
 * Returns the mapping that a Mapping note describes. `name` is the note's name as a C string, which
 * the result borrows.
 */
PgMapping pg_notes_mapping(PgModel *model, const Pagein__Mapping *note, const char *name);

/* Applies the note in `item`. `process` has the item's address space, or is NULL if none does. */
void pg_notes_apply(PgModel *model, PgProcess *process, const PgItem *item);
