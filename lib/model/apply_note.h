/* How each note changes the model. */
#pragma once

#include "lib/model/model.h"

#define PG_ANY_PROTECTION (PROT_READ | PROT_WRITE | PROT_EXEC)

/* The file with this id, made if the run has not described it; NULL for 0. */
PgFile *pg_notes_file(PgModel *model, uint32_t id);

/* What a Mapping note says. `name` is its name as a C string, which the result borrows. */
PgMapping pg_notes_mapping(PgModel *model, const Pagein__Mapping *note, const char *name);

/* `process` is that of the item's address space, or NULL if it has none. */
void pg_notes_apply(PgModel *model, PgProcess *process, const PgItem *item);
