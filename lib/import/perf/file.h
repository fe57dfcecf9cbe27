/* Looks at the header of a file of `perf record`, for what perf itself explains badly. */
#pragma once

#include <glib.h>

/* Whether the file ends before its samples do. */
gboolean pg_perf_file_is_cut(const char *path);

/*
 * A perf refuses a file in which the events have more attributes than it knows, even if they are
 * all 0. This tells whether the file has more of them than perf 6.1 knows.
 */
gboolean pg_perf_file_is_newer(const char *path);

/*
 * Returns the descriptor of a nameless copy of such a file, without the newer attributes. It
 * returns -1 if any of them is in use, or if the copy cannot be made.
 */
int pg_perf_file_copy_as_older(const char *path);
