/*
 * Finds a recorded file's binary and debug file on the reading machine. It goes by these variables:
 *
 *     PAGEIN_SYSROOT      a folder that stands for the recorded machine's /
 *     PAGEIN_DEBUG_DIRS   folders of debug files, between colons; before /usr/lib/debug
 *     DEBUGINFOD_URLS     servers, which are asked last
 */
#pragma once

#include "lib/symbols/binary.h"

/* Whether the user has named a sysroot or a folder. */
gboolean pg_search_is_directed(void);

/*
 * Each gives the very build that was recorded, or NULL. Then a new sentence is added to `refusals`
 * for each file that lay in the right place, but was another build. `binary` may be NULL.
 */
PgBinary *pg_search_binary(const PgFile *file, GPtrArray *refusals);
PgBinary *pg_search_debug_file(const PgFile *file, const PgBinary *binary, GPtrArray *refusals);

/* A new string of hex digits; NULL for NULL. */
char *pg_build_id_text(GBytes *build_id);

/* A new string: ".build-id/", the first two of those digits, "/", the others, and `suffix`. */
char *pg_build_id_path(GBytes *build_id, const char *suffix);
