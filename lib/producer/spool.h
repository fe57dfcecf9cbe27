/*
 * A spool holds a run's frames on their way to a file or a collector. It keeps the older frames in
 * a recording, and the rest in bounded memory. A frame's position is the number of bytes that were
 * appended before it. Any thread may use a spool.
 */
#pragma once

#include "lib/recording/item.h"

typedef struct PgSpool PgSpool;

/* Creates or replaces the recording `path` at once. Returns a new spool, or NULL on failure. */
PgSpool *pg_spool_new_file(const char *path, GBytes *header, GError **error);

/*
 * Returns a new spool whose recording is temporary. The spool creates that file, under `name`, only
 * when it is flushed, and removes the file when it is freed.
 */
PgSpool *pg_spool_new_temporary(const char *name, GBytes *header);
void pg_spool_free(PgSpool *spool);

/* Keeps a frame in memory. If memory is full, the frame is left out, unless it is `essential`. */
void pg_spool_append(PgSpool *spool, GBytes *frame, gboolean essential);

/* Moves what is in memory to the recording. After a failure, the call can be repeated. */
gboolean pg_spool_flush(PgSpool *spool, GError **error);

size_t pg_spool_memory_bytes(PgSpool *spool);

/* Returns whether half of the spool's memory is taken, so that frames may soon be left out. */
gboolean pg_spool_is_choked(PgSpool *spool);

/* Returns whether the spool has ever left out a frame. */
gboolean pg_spool_has_dropped(PgSpool *spool);

/* Returns the position of the first frame that the spool still has. */
uint64_t pg_spool_start(PgSpool *spool);

/*
 * Returns a new reference to the frame at `*position`, and moves `*position` past that frame.
 * Returns NULL if there is no frame there yet. On failure, it returns NULL and sets `error`.
 */
GBytes *pg_spool_read(PgSpool *spool, uint64_t *position, GError **error);

/*
 * Tells the spool that the frames before `position` are safe elsewhere, so that it may discard
 * them. While the run is short, the spool keeps them even so.
 */
void pg_spool_release(PgSpool *spool, uint64_t position);

/*
 * Saves all the frames that the spool has in a recording called `name`. The recording goes in
 * `folder` if it can, or else in the first of the user's state and temporary folders that has room.
 * Returns its path as a new string, or NULL if no folder takes it. No other thread may use the
 * spool during this call.
 */
char *pg_spool_save(PgSpool *spool, const char *folder, const char *name, GError **error);
