#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "huge_actions.h"
#include "huge_page_runs.h"
#include "table.h"

static void add_run(json_t *rows, const CliMap *map, const CliPageRun *run)
{
    json_t *row = cli_add_row(rows);
    cli_set_address(row, "address", run->start);
    cli_set_count(row, "size_bytes", run->end - run->start);
    cli_set_count(row, "resident_bytes", run->resident_bytes);
    cli_set_count(row, "huge_bytes", run->huge_bytes);
    json_object_set_new(row, "page_bytes",
                        run->page_bytes ? json_integer((json_int_t)run->page_bytes) : json_null());
    json_object_set_new(row, "pool", json_boolean(map->from_pool));
    json_object_set_new(row, "heap", json_boolean(map->is_heap));
    cli_set_text(row, "mode", map->mode);
    cli_set_text(row, "mapping", map->name);
}

static json_t *list_runs(pid_t pid, const GArray *maps)
{
    int pagemap_fd = cli_pagemap_open(pid);
    json_t *rows = json_array();
    for (guint i = 0; i < maps->len; i++) {
        const CliMap *map = &g_array_index(maps, CliMap, i);
        g_autoptr(GArray) runs = cli_page_runs(pagemap_fd, map);
        for (guint n = 0; n < runs->len; n++)
            add_run(rows, map, &g_array_index(runs, CliPageRun, n));
    }
    if (pagemap_fd >= 0)
        close(pagemap_fd);
    return rows;
}

/* Adds the fields that only the text has. Returns whether the row has both sizes of page. */
static gboolean spell_out(json_t *row)
{
    uint64_t page_bytes = json_integer_value(json_object_get(row, "page_bytes"));
    int shift = page_bytes >> 30 ? 30 : page_bytes >> 20 ? 20 : 10;
    g_autofree char *size =
        g_strdup_printf("%" PRIu64 " %ciB%s", page_bytes >> shift, "KMG"[shift / 10 - 1],
                        json_is_true(json_object_get(row, "pool")) ? " pool" : "");
    cli_set_text(row, "pages", page_bytes ? size : "mixed");
    if (!page_bytes)
        json_object_set(row, "mixed_huge_bytes", json_object_get(row, "huge_bytes"));
    if (json_is_true(json_object_get(row, "heap")))
        cli_set_text(row, "use", "heap");
    return !page_bytes;
}

static void print_text(json_t *rows, const GArray *maps)
{
    static const CliColumn columns[] = {
        {"address", "Address", CLI_ID},
        {"size_bytes", "Size", CLI_BYTES},
        {"resident_bytes", "Resident", CLI_BYTES},
        {"pages", "Pages", CLI_ID},
        {"mixed_huge_bytes", "Huge", CLI_BYTES},
        {"mode", "Mode", CLI_ID},
        {"use", "Use", CLI_ID},
        {"mapping", "Mapping", CLI_TEXT},
        {0},
    };
    gboolean is_mixed = FALSE;
    for (size_t i = 0; i < json_array_size(rows); i++)
        is_mixed |= spell_out(json_array_get(rows, i));
    cli_print_rows(columns, rows, FALSE);
    g_autofree char *heap = cli_coverage_describe(cli_maps_heap(maps));
    g_autofree char *code = cli_coverage_describe(cli_maps_code(maps));
    g_autofree char *shared = cli_coverage_describe(cli_maps_shared(maps));
    printf("\nHeap: %s\n", heap);
    if (cli_maps_shared(maps).resident_bytes > 0)
        printf("Shared memory: %s\n", shared);
    printf("Code: %s\n", code);
    if (is_mixed)
        pg_say("where the huge pages lie in a mixed mapping takes Linux 6.7 to tell, or root");
}

static json_t *json_of(CliCoverage coverage)
{
    json_t *object = json_object();
    cli_set_count(object, "resident_bytes", coverage.resident_bytes);
    cli_set_count(object, "huge_bytes", coverage.huge_bytes);
    json_object_set_new(object, "huge_share", json_real(cli_coverage_share(coverage)));
    return object;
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
    g_autoptr(json_t) rows = list_runs((pid_t)pid, maps);
    if (!json) {
        print_text(rows, maps);
        return 0;
    }
    g_autoptr(json_t) result = json_pack(
        "{si so so so sO}", "pid", (int)pid, "heap", json_of(cli_maps_heap(maps)), "shared",
        json_of(cli_maps_shared(maps)), "code", json_of(cli_maps_code(maps)), "runs", rows);
    cli_print_json(result);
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
