/* Looks at the header of a file of `perf record`, for what perf itself explains badly. */
#pragma once

#include <glib.h>

/* Tells whether the file ends before its samples do. */
gboolean pg_perf_file_is_cut(const char *path);

/*
 * Tells whether the file's events have more attributes than perf 6.1 knows. perf refuses a file
 * with more attributes than it knows, even if they are all 0.
 */
gboolean pg_perf_file_is_newer(const char *path);

/*
 * Makes a nameless copy of a file without the attributes that are newer than perf 6.1, and returns
 * its descriptor, which the caller closes. Returns -1 if the file has no such attributes, if any of
 * them is in use, or if the copy cannot be made.
 */
int pg_perf_file_copy_as_older(const char *path);
