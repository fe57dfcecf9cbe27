/* The folder of --data, which one process at a time may change. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Folder Folder;

/*
 * Creates the folder if need be, and locks it until folder_free(). Sets aside a log that does not
 * belong to the store. Returns NULL if the folder cannot be written or is in use.
 */
Folder *folder_claim(const char *path, GError **error);
void folder_free(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_free)

/* Returns whether a process has claimed the folder at `path`. */
gboolean folder_is_claimed(const char *path);

/* Returns the absolute path of the store in the folder at `path`, as a new string. */
char *folder_store_path(const char *path);

/* Renames the store and its log, if there is a store, and says so. */
gboolean folder_set_store_aside(Folder *folder, GError **error);

/* Gives an open file to the folder's owner, for when root works on a service's folder. */
void folder_adopt(const Folder *folder, int fd);

/*
 * Returns the highest number that a run has had in any store of this folder. That lies in a file of
 * its own, so that it outlasts a store that is replaced by its backup.
 */
uint64_t folder_high_water(const Folder *folder);

/*
 * Raises each number of the high water to that in `highest_run`, and never lowers one. It writes
 * the file, but does not wait for the disk.
 */
void folder_raise_high_water(Folder *folder, uint64_t highest_run);
