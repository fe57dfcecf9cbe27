/* What `pagein footprint` says of a bundle. */
#pragma once

#include "formats/bundle.h"

/* Without `all`, only what the runs needed, and not the folders on the way. */
void cli_footprint_list(const PgBundle *bundle, gboolean all, gboolean json);

/* `sources` names the runs of the union. Fails if none of them has met the path. */
gboolean cli_footprint_why(const PgBundle *bundle, const char *path, const char *const *sources,
                           gboolean json, GError **error);

/* Warns of secrets, changes and gaps. Returns how many needed files cannot be had. */
guint cli_footprint_warn(const PgBundle *bundle);

/* A new string, such as "12 files, 3 links and 9 folders, 1.2 MiB". */
char *cli_footprint_describe(const PgBundle *bundle);
