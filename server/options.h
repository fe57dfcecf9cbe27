/* The collector's command line. */
#pragma once

#include "lib/net/address.h"
#include "server/server.h"

typedef struct {
    PgAddress listen;
    PgAddress metrics;
    gboolean has_metrics;
    PgAddress advertised; /* its port is 0 unless it was given */
    char *data_folder;
    char *key_folder; /* NULL for the default folder */
    char *backup_path;
    char *restore_path;
    gboolean insecure;

    Settings settings;
} Options;

/* Fills in `options`, and answers --help itself. The caller clears `options` even on failure. */
gboolean options_parse(Options *options, char **argv, GError **error);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)
