#include "formats/events.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/selection.h"
#include "formats/quote.h"
#include "stream/bytes.h"
#include "stream/facts.h"

/* In the order in which pg_events_append() writes them. New ones go at the end. */
static const char *const columns[] = {
    "pid",        "tid",      "event",    "access",  "page",       "ip",        "instructions",
    "time_ns",    "function", "mapping",  "offset",  "pfn",        "swap_slot", "valgrind",
    "address",    "space",    "variable", "section", "latency_ns", "reason",    "swap_device",
    "page_count", "stack",    "old_pfn",  "cycles",  "source",     "line",      "inlined",
};
#define LINE_COLUMN_COUNT 3

static const char *const file_columns[] = {
    "pid",  "space",      "time_ns",     "use",    "path",     "asked",  "error",
    "mode", "size_bytes", "modified_ns", "target", "io_bytes", "ranges",
};

typedef struct {
    GString *out;
    gboolean json;
    size_t column;
    const char *const *names;
} Row;

void pg_events_append_csv_header(GString *out, gboolean with_lines)
{
    size_t count = G_N_ELEMENTS(columns) - (with_lines ? 0 : LINE_COLUMN_COUNT);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(out, "%s%c", columns[i], i + 1 < count ? ',' : '\n');
}

/* Begins the next field, and says whether its value must follow. */
static gboolean begin(Row *row, gboolean known)
{
    if (row->json) {
        g_string_append(row->out, row->column ? ",\"" : "{\"");
        g_string_append(row->out, row->names[row->column]);
        g_string_append(row->out, known ? "\":" : "\":null");
    } else if (row->column) {
        g_string_append_c(row->out, ',');
    }
    row->column++;
    return known;
}

static void put_number_if(Row *row, gboolean known, uint64_t value)
{
    if (begin(row, known))
        pg_append_digits(row->out, value, 10);
}

static void put_number(Row *row, uint64_t value)
{
    put_number_if(row, value != 0, value);
}

static void put_address(Row *row, gboolean known, uint64_t address)
{
    if (!begin(row, known))
        return;
    g_string_append(row->out, row->json ? "\"0x" : "0x");
    pg_append_digits(row->out, address, 16);
    if (row->json)
        g_string_append_c(row->out, '"');
}

static void put_text(Row *row, const char *text)
{
    if (begin(row, text && *text))
        (row->json ? pg_quote_json : pg_quote_csv)(row->out, text);
}

static void put_mark(Row *row, gboolean marked)
{
    if (begin(row, row->json || marked))
        g_string_append(row->out, !row->json ? "1" : marked ? "true" : "false");
}

static const char *function_at(PgNames *names, const PgProcess *process, uint64_t ip)
{
    const PgMapping *code = process ? pg_process_mapping(process, ip) : NULL;
    return pg_names_readable(names, pg_names_find(names, code, PG_SYMBOL_FUNCTION, ip));
}

static void put_stack(Row *row, PgNames *names, const PgProcess *process, const PgStack *stack)
{
    if (!begin(row, stack && stack->depth))
        return;
    g_autoptr(GString) list = g_string_new(NULL);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const char *function = function_at(names, process, stack->ips[i]);
        if (row->json) {
            g_string_append_printf(row->out,
                                   "%c{\"ip\":\"0x%" PRIx64 "\",\"function\":", i ? ',' : '[',
                                   stack->ips[i]);
            if (function)
                pg_quote_json(row->out, function);
            g_string_append(row->out, function ? "}" : "null}");
        } else if (function) {
            g_string_append_printf(list, ";%s", function);
        } else {
            g_string_append_printf(list, ";0x%" PRIx64, stack->ips[i]);
        }
    }
    if (row->json)
        g_string_append_c(row->out, ']');
    else
        pg_quote_csv(row->out, list->str + 1);
}

/* The `mapping` and `offset`. An event of the page cache has a file, and often no address. */
static void put_place(Row *row, const PgModel *model, PgNames *names, const PgMapping *mapping,
                      const PgEvent *event)
{
    const PgFile *file = !mapping && event->file ? pg_model_file(model, event->file) : NULL;
    if (file) {
        put_text(row, file->path);
        put_number_if(row, TRUE, event->file_page << model->page_shift);
        return;
    }
    put_text(row, pg_names_mapping(names, mapping));
    gboolean known = mapping && mapping->file && pg_run_holds(model->header, PG_FACT(MAPPINGS));
    uint64_t page = event->address >> model->page_shift << model->page_shift;
    put_number_if(row, known, known ? page - mapping->start + mapping->offset : 0);
}

static void put_cycles(Row *row, const PgModel *model, const PgProcess *process, uint64_t time_ns)
{
    if (pg_run_is_text(model->header)) {
        put_number_if(row, TRUE, time_ns);
        return;
    }
    gboolean known = process && model->header->cycles_per_second;
    unsigned __int128 elapsed_ns = known ? time_ns - process->first_touch_time_ns : 0;
    put_number_if(row, known, elapsed_ns * model->header->cycles_per_second / 1000000000);
}

static void append_json_text(GString *out, const char *before, const char *text)
{
    g_string_append(out, before);
    if (text)
        pg_quote_json(out, text);
    else
        g_string_append(out, "null");
}

/* The source line, and each inlined function with the place from which it was called. */
static void put_lines(Row *row, const PgFrames *frames)
{
    put_text(row, frames->frames[0].source);
    put_number_if(row, frames->frames[0].source != NULL, frames->frames[0].line);
    if (!begin(row, frames->count > 1))
        return;
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i + 1 < frames->count; i++) {
        const char *function = frames->frames[i].function;
        const PgSourceFrame *site = &frames->frames[i + 1];
        if (row->json) {
            append_json_text(row->out, i ? ",{\"function\":" : "[{\"function\":", function);
            append_json_text(row->out, ",\"call_source\":", site->source);
            g_string_append_printf(row->out, ",\"call_line\":%d}", site->line);
        } else {
            g_string_append_printf(list, ";%s at %s:%d", function ?: "???", site->source ?: "???",
                                   site->line);
        }
    }
    if (row->json)
        g_string_append_c(row->out, ']');
    else
        pg_quote_csv(row->out, list->str + 1);
}

void pg_events_append(GString *out, PgEventsFormat format, gboolean with_lines,
                      const PgModel *model, PgNames *names, const PgItem *item)
{
    const PgEvent *event = &item->event;
    const PgProcess *process = pg_model_process(model, item->space);
    gboolean is_text = pg_run_is_text(model->header);
    gboolean counts_instructions = pg_run_holds(model->header, PG_FACT(BLOCKS));
    gboolean has_address = pg_event_has_address(item);
    const PgMapping *mapping = pg_event_mapping(process, item);
    const PgSymbol *variable = pg_names_find(names, mapping, PG_SYMBOL_VARIABLE, event->address);
    const PgSymbol *section = pg_names_find(names, mapping, PG_SYMBOL_SECTION, event->address);
    Row row = {out, format == PG_EVENTS_JSONL, 0, columns};

    put_number(&row, process ? process->pid : 0);
    put_number(&row, event->tid);
    put_text(&row, pg_run_kind_name(model->header, item->kind));
    put_text(&row, pg_access_name(event->access));
    put_address(&row, has_address, event->address >> model->page_shift << model->page_shift);
    put_address(&row, event->ip != 0, event->ip);
    put_number_if(&row, event->instructions || counts_instructions, event->instructions);
    put_number(&row, is_text ? 0 : item->time_ns);
    put_text(&row, event->ip ? function_at(names, process, event->ip) : NULL);
    put_place(&row, model, names, mapping, event);
    put_number(&row, event->frame);
    put_number(&row, event->swap_slot);
    put_mark(&row, mapping && mapping->valgrind);
    put_address(&row, has_address && !is_text, event->address);
    put_number(&row, item->space);
    put_text(&row, pg_names_readable(names, variable));
    put_text(&row, section ? section->name : NULL);
    put_number(&row, event->latency_ns);
    put_text(&row, pg_reason_name(event->reason));
    put_text(&row, event->swap_device && event->swap_device < PG_MAX_SWAP_DEVICES
                       ? model->memory.swap[event->swap_device].path
                       : NULL);
    put_number(&row, event->extra_pages + 1);
    put_stack(&row, names, process, event->stack ? pg_model_stack(model, event->stack) : NULL);
    put_number(&row, event->old_frame);
    put_cycles(&row, model, process, item->time_ns);
    if (with_lines)
        put_lines(&row,
                  pg_names_frames(names, process ? pg_process_mapping(process, event->ip) : NULL,
                                  event->ip));
    g_string_append(out, row.json ? "}\n" : "\n");
}

void pg_events_append_file_header(GString *out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(file_columns); i++)
        g_string_append_printf(out, "%s%c", file_columns[i],
                               i + 1 < G_N_ELEMENTS(file_columns) ? ',' : '\n');
}

static void put_bytes(Row *row, ProtobufCBinaryData bytes)
{
    g_autofree char *text = pg_bytes_dup(bytes);
    put_text(row, text);
}

void pg_events_append_file_use(GString *out, PgEventsFormat format, const PgModel *model,
                               const PgItem *item)
{
    const Pagein__FileUse *use = item->note->file_use;
    const PgProcess *process = pg_model_process(model, item->space);
    Row row = {out, format == PG_EVENTS_JSONL, 0, file_columns};
    put_number(&row, process ? process->pid : 0);
    put_number(&row, item->space);
    put_number(&row, item->time_ns);
    put_text(&row, pg_use_name(use->use));
    put_bytes(&row, use->path);
    put_bytes(&row, use->asked);
    put_text(&row, use->error ? strerrorname_np((int)use->error) : NULL);
    put_number(&row, use->mode);
    put_number_if(&row, use->mode != 0, use->size_bytes);
    put_number(&row, use->modified_ns);
    put_bytes(&row, use->target);
    put_number(&row, use->io_bytes);
    g_autoptr(GString) ranges = g_string_new(NULL);
    for (uint64_t i = 0, end = 0; i + 1 < use->n_ranges; i += 2) {
        g_string_append_printf(ranges, "%s%" PRIu64 "+%" PRIu64, i ? " " : "", end + use->ranges[i],
                               use->ranges[i + 1]);
        end += use->ranges[i] + use->ranges[i + 1];
    }
    put_text(&row, ranges->str);
    g_string_append(out, row.json ? "}\n" : "\n");
}
