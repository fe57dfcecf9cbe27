/*
 * A run's frames on their way to a file or a collector: the older ones in a recording, and the rest
 * in bounded memory. A position counts the bytes appended before it. Any thread may use a spool.
 */
#pragma once

#include "lib/recording/item.h"

typedef struct PgSpool PgSpool;

/* Creates or replaces the recording `path` now. */
PgSpool *pg_spool_new_file(const char *path, GBytes *header, GError **error);

/* Creates its recording, under `name`, only when it is flushed, and removes it when it is freed. */
PgSpool *pg_spool_new_temporary(const char *name, GBytes *header);
void pg_spool_free(PgSpool *spool);

/* Keeps a frame in memory. If memory is full, the frame is left out, unless it is `essential`. */
void pg_spool_append(PgSpool *spool, GBytes *frame, gboolean essential);

/* Moves what is in memory to the recording. After a failure, the call can be repeated. */
gboolean pg_spool_flush(PgSpool *spool, GError **error);

size_t pg_spool_memory_bytes(PgSpool *spool);

/* Whether half of its memory is taken, so that frames may soon be left out. */
gboolean pg_spool_is_choked(PgSpool *spool);

/* Whether it has been given a frame that it left out. */
gboolean pg_spool_has_dropped(PgSpool *spool);

/* The position of the first frame that it still has. */
uint64_t pg_spool_start(PgSpool *spool);

/* The frame at `position`, which moves past it. NULL if there is none yet, or on failure. */
GBytes *pg_spool_read(PgSpool *spool, uint64_t *position, GError **error);

/* Says that the frames before `position` are safe elsewhere. A short run keeps them even so. */
void pg_spool_release(PgSpool *spool, uint64_t position);

/*
 * Leaves all that it has in a recording `name`: in `folder`, or else in the first of the user's
 * state and temporary folders that has room. Returns its path, or NULL. No other call may overlap.
 */
char *pg_spool_save(PgSpool *spool, const char *folder, const char *name, GError **error);
