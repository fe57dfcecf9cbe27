/* Learns a command's files by following its system calls, which needs no privilege. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "lib/base/child.h"

/*
 * Releases a child that is waiting to exec, and follows it to its end. Each path that the child or
 * a descendant executes or opens to read is added to the set `paths`, which owns the strings.
 * `was_shut_out` is set if the kernel hid the files of some process from us. Returns 0, or an errno
 * value if the child cannot be traced.
 */
int cli_trace_files(PgChild *child, GHashTable *paths, gboolean *was_shut_out);
