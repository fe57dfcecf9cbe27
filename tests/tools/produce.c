/*
 * produce [-o FILE] [--host HOST] [--key-file FILE] [--insecure]
 *
 * A producer that standard input drives. The line "N" makes a batch of N events, and "N noisy" of
 * events that do not compress; each is answered with the count so far. An event's `instructions`
 * is its place in the run, from 1. At the end of the input, the run ends.
 */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/producer/producer.h"

static void add_events(PgProducer *producer, uint64_t *total, uint64_t count, gboolean noisy)
{
    static uint64_t noise = 1;
    for (uint64_t i = 0; i < count; i++) {
        PgItem item = {.kind = PG_KIND(TOUCH), .space = 1, .time_ns = pg_clock_now_ns()};
        item.event.instructions = ++*total;
        item.event.address = 4096 * (1 + *total % 1000);
        uint64_t *const unused[] = {&item.event.ip, &item.event.old_frame, &item.event.latency_ns,
                                    &item.event.file_page, &item.event.swap_slot};
        for (size_t field = 0; noisy && field < G_N_ELEMENTS(unused); field++) {
            noise ^= noise << 13;
            noise ^= noise >> 7;
            *unused[field] = noise ^= noise << 17;
        }
        pg_producer_add(producer, &item);
    }
    pg_producer_flush(producer);
}

int main(int argc, char **argv)
{
    g_autofree char *path = NULL;
    g_autofree char *host = NULL;
    g_autofree char *key_file = NULL;
    gboolean insecure = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, NULL, NULL},
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &host, NULL, NULL},
        {"key-file", 0, 0, G_OPTION_ARG_FILENAME, &key_file, NULL, NULL},
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &insecure, NULL, NULL},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error))
        return pg_error_exit_status(error);

    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    PgProducerOptions options = {
        .path = path, .host = host, .key_file = key_file, .insecure = insecure};
    PgProducer *producer = pg_producer_new(&header, &options, &error);
    if (!producer)
        return pg_error_exit_status(error);

    setvbuf(stdin, NULL, _IONBF, 0);
    uint64_t total = 0;
    for (char line[64];;) {
        while (poll(&(struct pollfd){.events = POLLIN}, 1, 10) == 0)
            pg_producer_tick(producer);
        if (!fgets(line, sizeof line, stdin))
            return !pg_producer_finish(producer);
        add_events(producer, &total, g_ascii_strtoull(line, NULL, 10), !!strstr(line, "noisy"));
        printf("%" PRIu64 "\n", total);
        fflush(stdout);
    }
}
