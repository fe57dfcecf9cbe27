/*
 * Writes a bundle, whose files must be within reach. The same bundle always gives the same bytes:
 * entries come in order, have their owners as numbers, and have no time but that of their last
 * change.
 */
#pragma once

#include <signal.h>
#include <stdio.h>

#include "lib/bundle/settings.h"

/* A writer calls `report` after each entry, and also within a large one. `report` may be NULL. */
typedef struct {
    void (*report)(guint done_count, uint64_t done_bytes, void *data);
    void *data;
} PgBundleProgress;

/*
 * Writes the bundle to `stream` as a pax archive, which is compressed if `name` ends in .gz, .tgz,
 * .xz or .zst. It fails if libarchive cannot be loaded, a file cannot be read or has just changed,
 * or the stream cannot be written.
 */
gboolean pg_bundle_write_tar(const PgBundle *bundle, FILE *stream, const char *name,
                             PgBundleProgress progress, GError **error);

/*
 * Writes the bundle to `stream` as an archive of an OCI image layout, which readers of Docker's
 * archives take too. Its one image is named "latest", and has the complete `settings`.
 *
 * It fails if libarchive cannot be loaded, or if reading or writing fails. It also fails if a name
 * begins with ".wh.", or if the command or its directory is not UTF-8.
 */
gboolean pg_bundle_write_image(const PgBundle *bundle, const PgImageSettings *settings,
                               FILE *stream, const char *name, PgBundleProgress progress,
                               GError **error);

/* ---- For the writers ---- */

typedef struct archive PgArchive;
void pg_archive_free(PgArchive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgArchive, pg_archive_free)

/*
 * Checks the `result` of a libarchive function, and fails if it is an error. A warning is not a
 * failure. `name` is the archive's name in the message.
 */
gboolean pg_archive_check(PgArchive *archive, ssize_t result, const char *name, GError **error);

/* Returns a new writer of pax archives, which is not open yet. */
PgArchive *pg_archive_new_pax(void);

/* What becomes of the holes in a sparse file. */
typedef enum {
    PG_HOLES_FILLED,  /* The holes are written as zeros. */
    PG_HOLES_LISTED,  /* The archive lists the holes. */
    PG_HOLES_SKIPPED, /* The file that is written to the disk has the holes too. */
} PgHoles;

typedef struct {
    PgArchive *archive; /* It must be open. */
    const char *name;   /* the archive's name in messages */
    PgHoles holes;
    /* The write fails once one of these signals is pending. It may be NULL. */
    const sigset_t *stops;
} PgBundleSink;

/*
 * Writes every entry that the bundle holds, and closes the archive. It fails if a file cannot be
 * read or has just changed, if the archive cannot be written, or if one of the sink's signals is
 * pending.
 */
gboolean pg_bundle_write_entries(const PgBundle *bundle, PgBundleSink sink,
                                 PgBundleProgress progress, GError **error);
