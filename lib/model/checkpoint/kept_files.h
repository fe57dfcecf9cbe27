/*
 * The files that a checkpoint keeps. Those are all that later items may use, and of those that have
 * ended, the ones that a kept mapping, stack, frame or slot refers to.
 */
#pragma once

#include "lib/model/checkpoint/saver.h"
#include "lib/model/model.h"

typedef struct {
    const PgModel *model;
    GHashTable *unused; /* This is the set of the ended files that nothing has claimed so far. */
} PgKeptFiles;

/* Begins with the files that have not ended, and those that frames and slots hold. */
PgKeptFiles pg_kept_files_find(const PgModel *model);
void pg_kept_files_clear(PgKeptFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgKeptFiles, pg_kept_files_clear)

void pg_kept_files_add_mapping(PgKeptFiles *files, const PgMapping *mapping);
void pg_kept_files_add_stack(PgKeptFiles *files, const PgStack *stack);

/* Saves the kept files with their symbols, and says again which of them have ended. */
void pg_kept_files_save(const PgKeptFiles *files, PgSaver *saver);
