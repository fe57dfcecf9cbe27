/* Shows on stderr how far the packing of a bundle has come, if that takes a while. */
#pragma once

#include "lib/bundle/write.h"

typedef struct {
    const PgBundle *bundle;
    gboolean is_terminal;
    gint64 due_us;
    guint tenths; /* This many tenths of the work have been reported. */
    gboolean has_line;
} CliProgress;

/* Sets up `progress`, and returns a callback that points to it, so it must outlive the packing. */
PgBundleProgress cli_progress_begin(CliProgress *progress, const PgBundle *bundle);

void cli_progress_end(CliProgress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliProgress, cli_progress_end)
