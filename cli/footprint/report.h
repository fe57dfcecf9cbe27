/* What `pagein footprint` says of a bundle. */
#pragma once

#include "lib/bundle/bundle.h"

/* Without `all`, only what the runs needed, and not the folders on the way. */
void cli_footprint_list(const PgBundle *bundle, gboolean all, gboolean json);

/* `sources` names the runs of the union. Fails if none of them has met the path. */
gboolean cli_footprint_why(const PgBundle *bundle, const char *path, const char *const *sources,
                           gboolean json, GError **error);

/* How a bundle falls short of what the runs needed. */
typedef struct {
    guint lacking_count; /* needed files that are gone or cannot be read */
    guint changed_count; /* needed files that a run changed or removed, and nobody has put back */
} CliShortfall;

/* Warns of secrets, changes and gaps, and if `packs`, of the rights that a bundle does not keep. */
CliShortfall cli_footprint_warn(const PgBundle *bundle, gboolean packs);

/* A new string, such as "12 files, 3 links and 9 folders, 1.2 MiB". */
char *cli_footprint_describe(const PgBundle *bundle);
