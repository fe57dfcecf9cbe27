/* What `pagein footprint` says of a bundle. */
#pragma once

#include "lib/bundle/bundle.h"

/*
 * Lists the bundle's paths. Unless `all` is set, it lists only what the runs needed, and leaves out
 * the folders on the way.
 */
void cli_footprint_list(const PgBundle *bundle, gboolean all, gboolean json);

/*
 * Prints which processes used `path`, and how. `sources` names the runs from which the bundle was
 * made. It fails if none of them met the path.
 */
gboolean cli_footprint_why(const PgBundle *bundle, const char *path, const char *const *sources,
                           gboolean json, GError **error);

/* How a bundle falls short of what the runs needed. */
typedef struct {
    guint lacking_count; /* These needed files are gone or cannot be read. */
    guint changed_count; /* A run changed or removed these needed files; nobody put them back. */
} CliShortfall;

/*
 * Warns of secrets, changes and gaps, and returns how the bundle falls short. If `packs` is set, it
 * also warns of the rights that a bundle does not keep.
 */
CliShortfall cli_footprint_warn(const PgBundle *bundle, gboolean packs);

/* Returns a new string, such as "12 files of 1.2 MiB, 3 links, 9 folders, 2 stand-ins". */
char *cli_footprint_describe(const PgBundle *bundle);
