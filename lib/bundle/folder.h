/*
 * Writes a bundle as a folder, which appears whole or not at all:
 *
 *     g_auto(PgBundleFolder) folder = {0};
 *     pg_bundle_folder_open(&folder, path, error) && pg_bundle_folder_write(...) &&
 *         pg_bundle_folder_commit(&folder, error);
 *
 * From the write until it is cleared, a signal that would end the program is held back. It makes
 * the write fail, and takes effect once the unfinished folder has been removed.
 */
#pragma once

#include <signal.h>

#include "lib/bundle/write.h"

typedef struct {
    char *name;       /* the folder's path, as the user gave it */
    char *draft;      /* the temporary folder in which the entries wait for the commit */
    gboolean existed; /* The folder was already there and empty, and the draft is inside it. */
    sigset_t held;    /* the signals that are held back */
} PgBundleFolder;

/*
 * Prepares to write a folder at `path`, but writes nothing yet. It fails unless `path` is new or is
 * an empty folder. It also fails if libarchive cannot be loaded.
 */
gboolean pg_bundle_folder_open(PgBundleFolder *folder, const char *path, GError **error);

/*
 * Writes the bundle into the draft, and tells the user which rights and attributes could not be
 * set. It changes the working directory while it runs. It fails if an entry cannot be read or
 * written.
 */
gboolean pg_bundle_folder_write(PgBundleFolder *folder, const PgBundle *bundle,
                                PgBundleProgress progress, GError **error);

gboolean pg_bundle_folder_commit(PgBundleFolder *folder, GError **error);

/* Removes a draft that was not committed, and lets through the signals that were held back. */
void pg_bundle_folder_clear(PgBundleFolder *folder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgBundleFolder, pg_bundle_folder_clear)

/* Removes a folder with all that is in it, whatever the modes. It tells the user if it cannot. */
void pg_folder_remove(const char *path);
