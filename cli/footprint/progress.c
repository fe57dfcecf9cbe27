#include "cli/footprint/progress.h"

#include <unistd.h>

#include "lib/base/quantity.h"

#define REDRAW_US 100000
#define LARGE_COUNT 10000
#define LARGE_BYTES (UINT64_C(1) << 30)
#define ENTRY_WEIGHT_BYTES 16384 /* An entry takes about as long to pack as this much content. */

/* A terminal gets one line that changes; a log gets a line for each tenth of a large bundle. */
static void report(guint done_count, uint64_t done_bytes, void *data)
{
    CliProgress *progress = data;
    const PgBundle *bundle = progress->bundle;
    double share = ((double)done_bytes + (double)done_count * ENTRY_WEIGHT_BYTES) /
                   ((double)bundle->held_bytes + (double)bundle->held_count * ENTRY_WEIGHT_BYTES);
    gboolean is_large = bundle->held_count >= LARGE_COUNT || bundle->held_bytes >= LARGE_BYTES;
    if (progress->is_terminal ? g_get_monotonic_time() < progress->due_us
                              : !is_large || (guint)(share * 10) <= progress->tenths)
        return;
    progress->due_us = g_get_monotonic_time() + REDRAW_US;
    progress->tenths = (guint)(share * 10);
    progress->has_line = progress->is_terminal;
    g_autofree char *done = pg_format_count(done_count);
    g_autofree char *count = pg_format_count(bundle->held_count);
    fprintf(stderr, "%spagein: packing, %d%%: %s of %s entries%s",
            progress->is_terminal ? "\r" : "", (int)(share * 100), done, count,
            progress->is_terminal ? "" : "\n");
}

PgBundleProgress cli_progress_begin(CliProgress *progress, const PgBundle *bundle)
{
    *progress = (CliProgress){.bundle = bundle,
                              .is_terminal = isatty(STDERR_FILENO),
                              .due_us = g_get_monotonic_time() + REDRAW_US};
    return (PgBundleProgress){report, progress};
}

void cli_progress_end(CliProgress *progress)
{
    if (progress->has_line)
        fputs("\r\033[K", stderr);
    progress->has_line = FALSE;
}
