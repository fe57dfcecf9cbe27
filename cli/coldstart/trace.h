/* Learns a command's files by following its system calls, which needs no privilege. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "lib/base/child.h"

/*
 * Releases a child that waits to exec, and follows it to its end. Adds to a set of strings
 * what it and its descendants execute or open to read. Returns 0, or why it cannot be traced.
 * It sets `was_shut_out` if the kernel hid the files of some process from us.
 */
int cli_trace_files(PgChild *child, GHashTable *paths, gboolean *was_shut_out);
