/* Runs a command with no input and its output thrown away: to time it, or to learn its files. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Of the command and the children that it waited for. */
typedef struct {
    uint64_t time_ns;
    uint64_t major_faults;
    uint64_t minor_faults;
    uint64_t read_bytes;     /* from storage, read-ahead included */
    uint64_t resident_bytes; /* the peak of the largest process */
} CliUsage;

/* Fails unless the command exits with 0, and then quotes the end of its standard error. */
gboolean cli_run_timed(GStrv command, CliUsage *usage, GError **error);

/*
 * Adds to a set of strings the paths that the command and its children execute or open to read. If
 * some may be missing, `gap` is set to a static phrase that says why.
 */
gboolean cli_run_traced(GStrv command, GHashTable *paths, const char **gap, GError **error);
