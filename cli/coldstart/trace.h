/* Learns a command's files by following its system calls, which needs no privilege. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "lib/base/child.h"

/* The caller makes the two sets, which own their strings. */
typedef struct {
    GHashTable *paths;     /* These were executed, or opened to read. */
    GHashTable *plans;     /* Of those, these are the prefetch plans that a reader followed. */
    gboolean was_shut_out; /* The kernel hid the files of some process from us. */
} CliTraced;

/*
 * Releases a child that is waiting to exec, and follows it and its descendants until it and its
 * readers (readers.h) have ended. Returns 0, or an errno value if the child cannot be traced.
 */
int cli_trace_files(PgChild *child, GStrv command, CliTraced *traced);
