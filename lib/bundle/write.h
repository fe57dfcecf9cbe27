/*
 * Writes a bundle. The same bundle gives the same bytes: entries come in order, belong to root, and
 * have no time but that of their last change. Its files must be within reach.
 */
#pragma once

#include <signal.h>
#include <stdio.h>

#include "lib/bundle/bundle.h"

/* Called after each entry, and within a large one. `report` may be NULL. */
typedef struct {
    void (*report)(guint done_count, uint64_t done_bytes, void *data);
    void *data;
} PgBundleProgress;

/* A pax archive, compressed if `name` ends in .gz, .tgz, .xz or .zst. */
gboolean pg_bundle_write_tar(const PgBundle *bundle, FILE *stream, const char *name,
                             PgBundleProgress progress, GError **error);

/*
 * An archive of an OCI image layout, which readers of Docker's archives take too. Its one image is
 * named "latest" and runs the header's command, unless that seems to hold a secret, which is said.
 */
gboolean pg_bundle_write_image(const PgBundle *bundle, const Pagein__RunHeader *header,
                               FILE *stream, const char *name, PgBundleProgress progress,
                               GError **error);

/* ---- For the writers ---- */

typedef struct archive PgArchive;
void pg_archive_free(PgArchive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgArchive, pg_archive_free)

/* Takes what a libarchive function returned. A warning is no failure. */
gboolean pg_archive_check(PgArchive *archive, ssize_t result, const char *name, GError **error);

/* A new writer of pax archives, which is not open yet. */
PgArchive *pg_archive_new_pax(void);

/* What becomes of the holes in a sparse file. */
typedef enum {
    PG_HOLES_FILLED,  /* they are written as zeros */
    PG_HOLES_LISTED,  /* the archive lists them */
    PG_HOLES_SKIPPED, /* the file on the disk has them too */
} PgHoles;

typedef struct {
    PgArchive *archive; /* open */
    const char *name;   /* for messages */
    PgHoles holes;
    const sigset_t *stops; /* the write fails once one of these signals is pending; may be NULL */
} PgBundleSink;

/* Writes every entry that is held, and closes the archive. */
gboolean pg_bundle_write_entries(const PgBundle *bundle, PgBundleSink sink,
                                 PgBundleProgress progress, GError **error);
