#include "cli/diff/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/diff/owners_report.h"
#include "lib/report/figures.h"
#include "lib/report/run_pictures.h"
#include "lib/report/views.h"

#define DIFF_VERSION 1
#define SHOWN_ROWS 15
#define SHOWN_OWNERS 10

static const char *const RECORDS[] = {[PG_USAGE_TOUCHES] = "touches",
                                      [PG_USAGE_TEXT] = "touches",
                                      [PG_USAGE_FAULTS] = "faults",
                                      [PG_USAGE_FUNCTIONS] = "functions"};

static PgValue peak_of(CliComparedRun run)
{
    return run.memory ? pg_size(run.memory->peak.resident_bytes) : (PgValue){0};
}

static void put_totals(PgDocument *document, const char *key, CliComparedRun run)
{
    const PgUsage *usage = run.usage;
    pg_put_object(document, key);
    gboolean has_pages = !pg_run_is_counted(usage->model->header);
    pg_put(document, "bytes", NULL, pg_if(has_pages, pg_size(usage->size_bytes)));
    pg_put(document, "pages", NULL, pg_if(has_pages, pg_count(usage->page_count)));
    if (usage->kind == PG_USAGE_FAULTS)
        pg_put_faults(document, usage->model, &usage->counts, FALSE);
    pg_put(document, "peak_resident_bytes", NULL, peak_of(run));
    pg_put_end(document);
}

static void put_change(PgDocument *document, const char *title, PgValue before, PgValue after)
{
    g_autofree char *percent = g_strdup_printf(
        "%+.2f%%", 100 * ((double)after.number / (double)MAX(before.number, 1) - 1));
    PgValue change = PG_PHRASE(" ({}, {})", pg_growth(before, after), pg_text(percent));
    pg_put_line(document, PG_PHRASE("{}: {} before, {} after{}", pg_text(title), before, after,
                                    pg_if(before.number && before.number != after.number, change)));
}

static void put_changes(PgDocument *document, const PgUsage *before, const PgUsage *after)
{
    const Pagein__RunHeader *header = after->model->header;
    if (!pg_run_is_counted(header)) {
        put_change(document, pg_usage_words(after->kind)->bytes, pg_size(before->size_bytes),
                   pg_size(after->size_bytes));
        put_change(document, pg_usage_words(after->kind)->pages, pg_count(before->page_count),
                   pg_count(after->page_count));
    }
    if (pg_run_has_unsorted_faults(header) && !pg_run_holds(header, PG_FACT(MAJOR_FAULTS)))
        put_change(document, "Faults", pg_count(pg_counts_page_ins(&before->counts)),
                   pg_count(pg_counts_page_ins(&after->counts)));
    if (pg_run_holds(header, PG_FACT(MINOR_FAULTS)))
        put_change(document, "Minor faults", pg_count(before->counts.minor_faults),
                   pg_count(after->counts.minor_faults));
    if (pg_run_holds(header, PG_FACT(MAJOR_FAULTS)))
        put_change(document, "Major faults", pg_count(before->counts.major_faults),
                   pg_count(after->counts.major_faults));
}

static void put_file(PgDocument *document, const PgFileChange *file)
{
    pg_put(document, NULL, "Growth",
           pg_quiet(pg_growth(pg_size(file->bytes_before), pg_size(file->bytes_after))));
    pg_put(document, "bytes_before", "Before", pg_size(file->bytes_before));
    pg_put(document, "bytes_after", "After", pg_size(file->bytes_after));
    pg_put(document, "pages_before", NULL, pg_count(file->pages_before));
    pg_put(document, "pages_after", NULL, pg_count(file->pages_after));
    pg_put(document, "change", NULL, pg_text(pg_change_name(file->change)));
    pg_put(document, "rebuilt", NULL, pg_flag(file->is_rebuilt));
    pg_put(document, NULL, "Change",
           pg_text(file->is_rebuilt ? "rebuilt" : pg_change_name(file->change)));
    pg_put(document, "file", "File", pg_name(pg_text(file->path)));
    pg_put(document, "old_file", g_strcmp0(file->old_path, file->path) ? "Was" : NULL,
           pg_name(pg_text(file->old_path)));
}

static void put_function(PgDocument *document, const PgFunctionChange *function,
                         unsigned page_shift)
{
    PgValue before = pg_size(function->memory_pages_before << page_shift);
    PgValue after = pg_size(function->memory_pages_after << page_shift);
    pg_put(document, "change", "Change", pg_text(pg_change_name(function->change)));
    pg_put(document, NULL, "Anonymous memory", pg_quiet(pg_growth(before, after)));
    pg_put(document, "function", "Function", pg_name(pg_text(function->name)));
    pg_put(document, "file", "File", pg_name(pg_text(function->path)));
    pg_put(document, "memory_pages_before", NULL, pg_count(function->memory_pages_before));
    pg_put(document, "memory_pages_after", NULL, pg_count(function->memory_pages_after));
    pg_put(document, "bytes_before", NULL, before);
    pg_put(document, "bytes_after", NULL, after);
}

static void put_page(PgDocument *document, const PgPageChange *page)
{
    pg_put(document, "change", "Change", pg_text(pg_change_name(page->change)));
    pg_put(document, "offset", "Offset", pg_offset(page->offset));
    pg_put(document, "symbol", "First used for", pg_name(pg_text(page->name)));
    pg_put(document, "file", "File", pg_name(pg_text(page->path)));
}

static void put_unknown_lists(PgDocument *document)
{
    pg_put(document, "files", NULL, pg_text(NULL));
    pg_put(document, "functions", NULL, pg_text(NULL));
    pg_put(document, "pages", NULL, pg_text(NULL));
    pg_put_line(document,
                pg_text("Light runs have no single pages, so only their faults are compared."));
}

void cli_diff_report(PgDocument *document, const PgDiff *diff, CliComparedRun first,
                     CliComparedRun second)
{
    const PgUsage *before = first.usage;
    const PgUsage *after = second.usage;
    size_t max_rows = pg_document_row_room(document, SHOWN_ROWS);
    pg_put_object(document, NULL);
    pg_put(document, "version", NULL, pg_id(DIFF_VERSION));
    pg_put(document, "records", NULL, pg_text(RECORDS[after->kind]));
    put_totals(document, "before", first);
    put_totals(document, "after", second);
    put_changes(document, before, after);
    if (first.memory && second.memory)
        put_change(document, "Resident at the peak", peak_of(first), peak_of(second));
    cli_diff_put_owners(document, first, second, pg_document_row_room(document, SHOWN_OWNERS));
    if (pg_document_has_pictures(document) && after->kind != PG_USAGE_FUNCTIONS)
        pg_put_change_flame(document, before, after);
    if (pg_run_is_counted(after->model->header)) {
        put_unknown_lists(document);
        pg_put_end(document);
        return;
    }

    guint changed_count = 0;
    for (guint i = 0; i < diff->files->len; i++)
        changed_count += g_array_index(diff->files, PgFileChange, i).change != PG_CHANGE_NONE;
    CLI_DIFF_PUT_TABLE (document, "files", "Files", changed_count, max_rows) {
        for (guint i = 0; i < diff->files->len; i++) {
            const PgFileChange *file = &g_array_index(diff->files, PgFileChange, i);
            if (document->is_for_people && file->change == PG_CHANGE_NONE)
                continue;
            pg_put_row(document);
            put_file(document, file);
        }
    }
    CLI_DIFF_PUT_TABLE (document, "functions", pg_usage_words(after->kind)->functions,
                        diff->functions->len, max_rows) {
        for (guint i = 0; i < diff->functions->len; i++) {
            pg_put_row(document);
            put_function(document, &g_array_index(diff->functions, PgFunctionChange, i),
                         after->model->page_shift);
        }
    }
    CLI_DIFF_PUT_TABLE (document, "pages", "Pages of files", diff->pages->len, max_rows) {
        for (guint i = 0; i < diff->pages->len; i++) {
            pg_put_row(document);
            put_page(document, &g_array_index(diff->pages, PgPageChange, i));
        }
    }
    if (!changed_count && !diff->functions->len && !diff->pages->len)
        pg_put_line(document, pg_text("No file, function or page was added or removed."));
    pg_put_end(document);
}
