/* The reports that are about code alone: source lines, and the functions of a breakpoint run. */
#include "lib/recording/bytes.h"
#include "lib/report/figures.h"
#include "lib/report/run_report.h"
#include "lib/report/views.h"

#define REPORT_VERSION 1
#define SHOWN_ROWS 10

static void put_frame(PgDocument *document, const PgStackFrame *frame, const char *prefix)
{
    g_autofree char *name = frame->source ? g_path_get_basename(frame->source) : NULL;
    pg_put(document, "function", NULL, pg_text(frame->function));
    pg_put(document, "source", NULL, pg_text(frame->source));
    pg_put(document, "line", NULL, pg_if(frame->source, pg_id(frame->line)));
    pg_put(document, NULL, "Line",
           pg_if(name, PG_PHRASE("{}:{}", pg_text(name), pg_id(frame->line))));
    pg_put(document, NULL, "Function",
           pg_name(PG_PHRASE("{}{}", pg_text(prefix), pg_or(pg_text(frame->function), "???"))));
}

void pg_put_lines(PgDocument *document, const PgModel *model, const PgLineCounts *lines)
{
    PG_PUT_TABLE (document, .key = "lines") {
        for (guint i = 0; i < lines->rows->len; i++) {
            const PgLineCount *line = lines->rows->pdata[i];
            pg_put_row(document);
            if (pg_run_holds(model->header, PG_FACT(FAULTS)))
                pg_put_faults(document, model, &line->counts, TRUE);
            else
                pg_put(document, "touches", "Touches", pg_count(line->counts.touches));
            put_frame(document, line->frame, "");
            pg_put(document, "file", "File", pg_name(pg_text(line->frame->file)));
            pg_put_list(document, "inlined_in");
            for (const PgStackFrame *frame = line->frame->inlined_in; frame;
                 frame = frame->inlined_in) {
                pg_put_row(document);
                put_frame(document, frame, "  inlined in ");
            }
            pg_put_end(document);
        }
    }
}

static void put_files(PgDocument *document, const GArray *files)
{
    for (guint i = 0; i < files->len; i++) {
        const PgFileFunctions *file = &g_array_index(files, PgFileFunctions, i);
        pg_put_row(document);
        pg_put(document, "functions", "Functions", pg_count(file->function_count));
        pg_put(document, "unnamed_functions", "Unnamed", pg_quiet(pg_count(file->unnamed_count)));
        pg_put(document, "function_bytes", "Size", pg_nonzero(pg_size(file->size_bytes)));
        pg_put(document, "spanned_pages", "Pages", pg_count(file->pages));
        pg_put(document, "packed_pages", "If packed", pg_nonzero(pg_count(file->packed_pages)));
        pg_put(document, "file", "File", pg_name(pg_text(file->file)));
    }
}

static void put_functions(PgDocument *document, const GArray *functions, uint64_t start_ns)
{
    for (guint i = 0; i < functions->len; i++) {
        const PgFirstRun *function = &g_array_index(functions, PgFirstRun, i);
        pg_put_row(document);
        pg_put(document, "since_start_ns", "After",
               pg_time(function->time_ns - MIN(start_ns, function->time_ns)));
        pg_put(document, "pid", "PID", pg_nonzero(pg_id(function->pid)));
        pg_put(document, "offset", "Offset", pg_offset(function->offset));
        pg_put(document, "size_bytes", "Size", pg_nonzero(pg_size(function->size_bytes)));
        pg_put(document, "function", "Function", pg_name(pg_text(function->name)));
        pg_put(document, "file", "File", pg_name(pg_text(function->file)));
    }
}

static void put_head(PgDocument *document, const Pagein__RunHeader *header, guint function_count)
{
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    pg_put(document, "version", NULL, pg_id(REPORT_VERSION));
    pg_put_object(document, "run");
    pg_put(document, "records", NULL, pg_text("functions"));
    pg_put(document, "producer", NULL, pg_text("breakpoints"));
    pg_put(document, "command", NULL, pg_command(command, 0));
    pg_put_end(document);
    pg_put_heading(document, pg_command(command, 0));
    pg_put(document, NULL, "Recorded",
           pg_text("with breakpoints: which functions ran, but no pages or data"));
    pg_put(document, NULL, "Functions",
           PG_PHRASE("{}; `pagein order` packs them together", pg_count(function_count)));
}

#define NOTE(rows, name)                                                                           \
    pg_if(max_rows && (rows)->len > max_rows,                                                      \
          PG_PHRASE("first {}; all with --by " name, pg_count(max_rows)))

void pg_put_first_runs(PgDocument *document, const PgModel *model, const PgFirstRuns *runs,
                       const char *view)
{
    g_autoptr(GArray) files = pg_first_runs_files(runs);
    const GArray *functions = pg_first_runs_functions(runs);
    size_t max_rows = view ? 0 : pg_document_row_room(document, SHOWN_ROWS);
    if (!view) {
        pg_put_object(document, NULL);
        put_head(document, model->header, functions->len);
    }
    if (!view || g_str_equal(view, "file"))
        PG_PUT_TABLE (document, "files",
                      pg_if(!view, pg_text("Files, and the pages that those functions lie on")),
                      NOTE(files, "file"), .max_rows = max_rows)
            put_files(document, files);
    if (!view || g_str_equal(view, "function"))
        PG_PUT_TABLE (document, "functions", pg_if(!view, pg_text("Functions, as they first ran")),
                      NOTE(functions, "function"), .max_rows = max_rows)
            put_functions(document, functions, model->header->start_time_ns);
    if (!view)
        pg_put_end(document);
}
