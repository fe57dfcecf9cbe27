/*
 * Writes a bundle. The same bundle gives the same bytes: entries come in order, belong to root, and
 * have no time but that of their last change. Its files must be within reach.
 */
#pragma once

#include <stdio.h>

#include "formats/bundle.h"

/* Called after each entry, and within a large one. `report` may be NULL. */
typedef struct {
    void (*report)(guint done_count, uint64_t done_bytes, void *data);
    void *data;
} PgBundleProgress;

/* A pax archive, compressed if `name` ends in .gz, .tgz, .xz or .zst. */
gboolean pg_bundle_write_tar(const PgBundle *bundle, FILE *stream, const char *name,
                             PgBundleProgress progress, GError **error);

/* Makes the folder, which may be there already if it is empty. Changes the working directory
 * meanwhile. */
gboolean pg_bundle_write_folder(const PgBundle *bundle, const char *folder,
                                PgBundleProgress progress, GError **error);

/* An archive of an OCI image layout, whose one image is named "latest" and runs the header's
 * command. */
gboolean pg_bundle_write_image(const PgBundle *bundle, const Pagein__RunHeader *header,
                               FILE *stream, const char *name, PgBundleProgress progress,
                               GError **error);

/* ---- For the writers ---- */

typedef struct archive PgArchive;
void pg_archive_free(PgArchive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgArchive, pg_archive_free)

/* Takes what a libarchive function returned. A warning is no failure. */
gboolean pg_archive_check(PgArchive *archive, ssize_t result, const char *name, GError **error);

/* Writes every entry that is held to an open archive, and closes it. */
gboolean pg_bundle_write_entries(const PgBundle *bundle, PgArchive *archive, const char *name,
                                 PgBundleProgress progress, GError **error);
