/*
 * watch HOST | watch URL
 *
 * Follows a collector's list or one of its runs, as the viewer does, and prints a line for all that
 * it hears. The end of standard input cancels it.
 */
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/error.h"
#include "lib/net/address.h"
#include "lib/net/remote_source.h"
#include "lib/net/run_list.h"
#include "lib/recording/item.h"

static void print_state(PgSourceState state, const char *message G_GNUC_UNUSED,
                        void *data G_GNUC_UNUSED)
{
    static const char *const names[] = {"connected", "reconnecting", "interrupted"};
    puts(names[state]);
}

static void watch_list(const char *host, const PgSourceOptions *options, GError **error)
{
    g_autoptr(PgRunList) list = pg_run_list_open(host, 2, options, error);
    for (GPtrArray *runs; list && (runs = pg_run_list_next(list, error)); g_ptr_array_unref(runs)) {
        printf("runs");
        for (guint i = 0; i < runs->len; i++)
            printf(" %" PRIu64, ((const Pagein__RunInfo *)runs->pdata[i])->run);
        printf("\n");
    }
}

static void watch_run(const char *url, const PgSourceOptions *options, GError **error)
{
    g_autoptr(PgSource) source = pg_source_open(url, options, error);
    if (!source)
        return;
    puts(pg_source_name(source));
    for (const Pagein__Frame *frame; (frame = pg_source_next(source, error));)
        if (frame->body_case == PG_FRAME(BATCH))
            printf("batch %" PRIu64 "\n", frame->batch->number);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    const PgSourceOptions options = {.follow = TRUE,
                                     .wait_for_run = TRUE,
                                     .cancel = &(GPollFD){.fd = 0, .events = G_IO_IN},
                                     .on_state = print_state};
    g_autoptr(GError) error = NULL;
    const char *target = argv[argc - 1];
    (pg_is_url(target) ? watch_run : watch_list)(target, &options, &error);
    if (!g_error_matches(error, PG_ERROR, PG_ERROR_CANCELLED))
        return error ? pg_error_exit_status(error) : 0;
    puts("cancelled");
    return 0;
}
