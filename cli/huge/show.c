#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/huge/actions.h"
#include "cli/huge/page_runs.h"
#include "lib/base/error.h"

typedef struct {
    const CliMap *map;
    CliPageRun run;
} Row;

static GArray *list_runs(pid_t pid, const GArray *maps)
{
    int pagemap_fd = pg_procfs_open_pagemap(pid);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
    for (guint i = 0; i < maps->len; i++) {
        const CliMap *map = &g_array_index(maps, CliMap, i);
        g_autoptr(GArray) runs = cli_page_runs(pagemap_fd, map);
        for (guint n = 0; n < runs->len; n++)
            g_array_append_val(rows, ((Row){map, g_array_index(runs, CliPageRun, n)}));
    }
    if (pagemap_fd >= 0)
        close(pagemap_fd);
    return rows;
}

static void put_run(PgDocument *document, const CliMap *map, const CliPageRun *run)
{
    int shift = run->page_bytes >> 30 ? 30 : run->page_bytes >> 20 ? 20 : 10;
    g_autofree char *pages =
        g_strdup_printf("%" PRIu64 " %ciB%s", run->page_bytes >> shift, "KMG"[shift / 10 - 1],
                        map -> area.from_pool ? " pool" : "");
    pg_put_row(document);
    pg_put(document, "address", "Address", pg_address(run->start));
    pg_put(document, "size_bytes", "Size", pg_size(run->end - run->start));
    pg_put(document, "resident_bytes", "Resident", pg_size(run->resident_bytes));
    pg_put(document, "page_bytes", NULL, pg_nonzero(pg_size(run->page_bytes)));
    pg_put(document, "pool", NULL, pg_flag(map->area.from_pool));
    pg_put(document, NULL, "Pages", pg_right(pg_text(run->page_bytes ? pages : "mixed")));
    pg_put(document, "huge_bytes", run->page_bytes ? NULL : "Huge", pg_size(run->huge_bytes));
    pg_put(document, "mode", "Mode", pg_right(pg_text(map->mode)));
    pg_put(document, "heap", NULL, pg_flag(map->is_heap));
    pg_put(document, NULL, "Use", pg_right(pg_text(map->is_heap ? "heap" : NULL)));
    pg_put(document, "mapping", "Mapping", pg_text(map->area.name));
}

static void put_coverage(PgDocument *document, const char *key, const char *title,
                         CliCoverage coverage)
{
    g_autofree char *text = cli_coverage_describe(coverage);
    if (title)
        pg_put_line(document, PG_PHRASE("{}: {}", pg_text(title), pg_text(text)));
    pg_put_object(document, key);
    pg_put(document, "resident_bytes", NULL, pg_size(coverage.resident_bytes));
    pg_put(document, "huge_bytes", NULL, pg_size(coverage.huge_bytes));
    pg_put(document, "huge_share", NULL,
           pg_share(coverage.huge_bytes, MAX(coverage.resident_bytes, 1)));
    pg_put_end(document);
}

static void put_process(PgDocument *document, pid_t pid, const GArray *maps)
{
    g_autoptr(GArray) rows = list_runs(pid, maps);
    gboolean is_mixed = FALSE;
    pg_put_object(document, NULL);
    pg_put(document, "pid", NULL, pg_id(pid));
    PG_PUT_TABLE (document, .key = "runs") {
        for (guint i = 0; i < rows->len; i++) {
            const Row *row = &g_array_index(rows, Row, i);
            put_run(document, row->map, &row->run);
            is_mixed |= !row->run.page_bytes;
        }
    }
    CliCoverage shared = cli_maps_shared(maps);
    pg_put_line(document, pg_text(""));
    put_coverage(document, "heap", "Heap", cli_maps_heap(maps));
    put_coverage(document, "shared", shared.resident_bytes ? "Shared memory" : NULL, shared);
    put_coverage(document, "code", "Code", cli_maps_code(maps));
    pg_put_end(document);
    if (is_mixed && document->is_for_people)
        pg_say("where the huge pages lie in a mixed mapping takes Linux 6.7 to tell, or root");
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, NULL, 1, 1, error);
    if (!operands)
        return 2;
    guint64 pid;
    if (!g_ascii_string_to_unsigned(operands[0], 10, 1, G_MAXINT, &pid, NULL))
        return pg_fail(error, PG_ERROR_USAGE, "'%s' is not the number of a process", operands[0]);
    g_autoptr(GArray) maps = cli_maps_read((pid_t)pid, error);
    if (!maps)
        return 1;
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    put_process(document, (pid_t)pid, maps);
    return 0;
}

const CliCommand cli_huge_show = {
    .name = "huge show",
    .operands = "PID",
    .summary = "List a process's mappings as runs of one page size, and the heap's share",
    .details = "The heap is all private anonymous data but stacks and .bss.\n\n"
               "Examples:\n"
               "  pagein huge show 4242\n",
    .run = run,
};
