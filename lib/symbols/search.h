/*
 * Finds a recorded file's binary and debug file on the reading machine. It goes by these variables:
 *
 *     PAGEIN_SYSROOT      a folder that stands for the recorded machine's /
 *     PAGEIN_DEBUG_DIRS   folders of debug files, between colons; before /usr/lib/debug
 *     DEBUGINFOD_URLS     servers, which are asked last
 */
#pragma once

#include "lib/symbols/binary.h"

/* Tells whether the user has named a sysroot or a folder of debug files. */
gboolean pg_search_is_directed(void);

/*
 * These return a new PgBinary for the very build that was recorded as `file`, or for its debug
 * file. If they find none, they return NULL, and add a new sentence to `refusals` for each file
 * that lay in the right place but was another build. `binary` is the result of pg_search_binary(),
 * and may be NULL.
 */
PgBinary *pg_search_binary(const PgFile *file, GPtrArray *refusals);
PgBinary *pg_search_debug_file(const PgFile *file, const PgBinary *binary, GPtrArray *refusals);

/* Returns a new string with the build id in hex digits, or NULL if `build_id` is NULL. */
char *pg_build_id_text(GBytes *build_id);

/*
 * Returns a new string that consists of ".build-id/", the first two hex digits of the build id,
 * "/", the other digits, and `suffix`.
 */
char *pg_build_id_path(GBytes *build_id, const char *suffix);

/*
 * Returns a new array of the places on this machine where a binary's debug file may lie, in the
 * order in which to try them. The build id and the debug link may be NULL.
 */
GPtrArray *pg_search_debug_paths(const char *path, GBytes *build_id, const char *link);
