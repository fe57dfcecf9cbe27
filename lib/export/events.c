#include "lib/export/events.h"

#include <inttypes.h>

#include "lib/recording/bytes.h"
#include "lib/recording/counts.h"
#include "lib/recording/facts.h"
#include "lib/recording/first_reads.h"
#include "lib/report/quote.h"

/* Begins the next field, and says whether its value must follow. */
static inline gboolean begin(PgRowWriter *row, const char *name, gboolean known)
{
    if (row->is_json) {
        g_string_append(row->out, row->column ? ",\"" : "{\"");
        g_string_append(row->out, name);
        g_string_append(row->out, known ? "\":" : "\":null");
    } else if (row->column) {
        g_string_append_c(row->out, ',');
    }
    row->column++;
    if (row->is_header)
        g_string_append(row->out, name);
    return known && !row->is_header;
}

static void end(PgRowWriter *row)
{
    g_string_append(row->out, row->is_json ? "}\n" : "\n");
    row->column = 0;
}

static void put_number_if(PgRowWriter *row, const char *name, gboolean known, uint64_t value)
{
    if (begin(row, name, known))
        pg_append_digits(row->out, value, 10);
}

static void put_number(PgRowWriter *row, const char *name, uint64_t value)
{
    put_number_if(row, name, value != 0, value);
}

static void put_address(PgRowWriter *row, const char *name, gboolean known, uint64_t address)
{
    if (!begin(row, name, known))
        return;
    g_string_append(row->out, row->is_json ? "\"0x" : "0x");
    pg_append_digits(row->out, address, 16);
    if (row->is_json)
        g_string_append_c(row->out, '"');
}

static void put_text(PgRowWriter *row, const char *name, const char *text)
{
    if (begin(row, name, text && *text))
        (row->is_json ? pg_quote_json : pg_quote_csv)(row->out, text);
}

static void put_bytes(PgRowWriter *row, const char *name, ProtobufCBinaryData bytes)
{
    g_autofree char *text = pg_bytes_dup(bytes);
    put_text(row, name, text);
}

static void put_flag(PgRowWriter *row, const char *name, gboolean is_set)
{
    if (begin(row, name, row->is_json || is_set))
        g_string_append(row->out, !row->is_json ? "1" : is_set ? "true" : "false");
}

static void append_json_text(GString *out, const char *before, const char *text)
{
    g_string_append(out, before);
    if (text)
        pg_quote_json(out, text);
    else
        g_string_append(out, "null");
}

static const PgStack *stack_of(const PgStep *step)
{
    uint32_t id = step->item->event.stack;
    return id ? pg_model_stack(step->model, id) : NULL;
}

static void append_json_site(PgRowWriter *row, const PgSite *site)
{
    const PgStackFrame *frame = site->frame;
    g_string_append(row->out, "{\"ip\":\"0x");
    pg_append_digits(row->out, site->ip, 16);
    append_json_text(row->out, "\",\"function\":", frame->function);
    if (frame->kind == PG_STACK_FRAME_SCRIPT) {
        append_json_text(row->out, ",\"source\":", frame->source);
        g_string_append_printf(row->out, frame->line ? ",\"line\":%d" : ",\"line\":null",
                               frame->line);
    }
    g_string_append_c(row->out, '}');
}

static void put_stack(PgRowWriter *row, const PgStep *step)
{
    const PgStack *stack = stack_of(step);
    if (!begin(row, "stack", stack && stack->depth))
        return;
    PgSite sites[PG_MAX_STACK_SITES];
    size_t depth =
        pg_names_stack(row->names, step->process, pg_trigger_of(&step->item->event), sites);
    g_autoptr(GString) list = g_string_new(NULL);
    /* The column `stack_end` tells of a gap. */
    for (size_t i = 0; i < depth && sites[i].frame->kind != PG_STACK_FRAME_GAP; i++) {
        const char *function = sites[i].frame->function;
        if (row->is_json) {
            g_string_append_c(row->out, i ? ',' : '[');
            append_json_site(row, &sites[i]);
        } else if (function) {
            g_string_append(g_string_append_c(list, ';'), function);
        } else {
            g_string_append_printf(list, ";0x%" PRIx64, sites[i].ip);
        }
    }
    if (row->is_json)
        g_string_append_c(row->out, ']');
    else
        pg_quote_csv(row->out, list->str + 1);
}

/* An event of the page cache has a file, and often no address. */
static void put_place(PgRowWriter *row, const PgStep *step, const PgMapping *mapping)
{
    const PgModel *model = step->model;
    const PgEvent *event = &step->item->event;
    const PgFile *file = !mapping && event->file ? pg_model_file(model, event->file) : NULL;
    gboolean is_mapped = mapping && mapping->file && pg_run_holds(model->header, PG_FACT(MAPPINGS));
    uint64_t page = event->address >> model->page_shift << model->page_shift;
    put_text(row, "mapping", file ? file->path : pg_names_mapping(row->names, mapping));
    put_number_if(row, "offset", (file && !event->count) || is_mapped,
                  is_mapped ? page - mapping->start + mapping->offset
                            : event->file_page << model->page_shift);
}

/* A run from a text file has no clock but its cycles, which its items hold in place of times. */
static void put_cycles(PgRowWriter *row, const PgStep *step, gboolean has_times)
{
    uint64_t rate = step->model->header->cycles_per_second;
    gboolean known = step->process && rate;
    unsigned __int128 elapsed_ns =
        known ? step->item->time_ns - step->process->first_touch_time_ns : 0;
    put_number_if(row, "cycles", known || !has_times,
                  has_times ? elapsed_ns * rate / 1000000000 : step->item->time_ns);
}

/* Puts the source line, and each inlined function with the place from which it was called. */
static void put_lines(PgRowWriter *row, const PgStackFrame *frame)
{
    put_text(row, "source", frame->source);
    put_number_if(row, "line", frame->source != NULL, frame->line);
    if (!begin(row, "inlined", frame->inlined_in != NULL))
        return;
    g_autoptr(GString) list = g_string_new(NULL);
    for (const char *opening = "["; frame->inlined_in; frame = frame->inlined_in, opening = ",") {
        const PgStackFrame *caller = frame->inlined_in;
        if (row->is_json) {
            append_json_text(g_string_append(row->out, opening), "{\"function\":", frame->function);
            append_json_text(row->out, ",\"call_source\":", caller->source);
            g_string_append_printf(row->out, ",\"call_line\":%d}", caller->line);
        } else {
            g_string_append_printf(list, ";%s at %s:%d", frame->function ?: "???",
                                   caller->source ?: "???", caller->line);
        }
    }
    if (row->is_json)
        g_string_append_c(row->out, ']');
    else
        pg_quote_csv(row->out, list->str + 1);
}

/* Readers go by the order of the columns, so a new one goes at the end. */
static void put_event(PgRowWriter *row, const PgStep *step)
{
    const PgModel *model = step->model;
    const PgItem *item = step->item;
    const PgEvent *event = &item->event;
    gboolean has_times = pg_run_holds(model->header, PG_FACT(TIMES));
    gboolean has_instructions = event->instructions || pg_run_holds(model->header, PG_FACT(BLOCKS));
    gboolean has_device = event->swap_device && event->swap_device < PG_MAX_SWAP_DEVICES;
    const PgMapping *mapping = pg_step_mapping(step);
    const PgSymbol *variable =
        pg_names_find(row->names, mapping, PG_SYMBOL_VARIABLE, event->address);
    const PgSymbol *section = pg_names_find(row->names, mapping, PG_SYMBOL_SECTION, event->address);
    PgSite code = pg_names_site(row->names, step->process, event->ip);

    put_number(row, "pid", step->process ? step->process->pid : 0);
    put_number(row, "tid", event->tid);
    put_text(row, "event", pg_run_kind_name(model->header, item->kind));
    put_text(row, "access", pg_access_name(event->access));
    put_address(row, "page", pg_event_has_address(item),
                event->address >> model->page_shift << model->page_shift);
    put_address(row, "ip", event->ip != 0, event->ip);
    put_number_if(row, "instructions", has_instructions, event->instructions);
    put_number(row, "time_ns", has_times ? item->time_ns : 0);
    put_text(row, "function", event->ip ? code.frame->function : NULL);
    put_place(row, step, mapping);
    put_number(row, "pfn", event->frame);
    put_number(row, "swap_slot", event->swap_slot);
    put_flag(row, "valgrind", mapping && mapping->valgrind);
    put_address(row, "address", pg_event_has_address(item) && has_times, event->address);
    put_number(row, "space", item->space);
    put_text(row, "variable", pg_names_readable(row->names, variable));
    put_text(row, "section", section ? section->name : NULL);
    put_number(row, "latency_ns", event->latency_ns);
    put_text(row, "reason", pg_reason_name(event->reason));
    put_text(row, "swap_device", has_device ? model->memory.swap[event->swap_device].path : NULL);
    put_number(row, "page_count", event->extra_pages + 1);
    put_stack(row, step);
    put_number(row, "old_pfn", event->old_frame);
    put_cycles(row, step, has_times);
    if (row->with_lines)
        put_lines(row, pg_names_source_frame(row->names, code.mapping, code.ip));
    const PgStack *stack = stack_of(step);
    put_text(row, "cause", pg_cause_name(event->cause));
    put_number_if(row, "fault_bytes",
                  pg_kind_is_fault(item->kind) && pg_run_knows_fault_bytes(model->header),
                  (event->neighbour_pages + UINT64_C(1)) << model->page_shift);
    put_text(row, "stack_end", stack ? pg_stack_end_name(stack->end) : NULL);
    put_text(row, "thread",
             step->process ? pg_process_thread_name(step->process, event->tid) : NULL);
    put_number(row, "count", pg_event_count(item));
    end(row);
}

static void put_file_use(PgRowWriter *row, const PgStep *step, const Pagein__FileUse *use)
{
    g_autoptr(GString) ranges = g_string_new(NULL);
    for (uint64_t i = 0, last = 0; i + 1 < use->n_ranges; i += 2) {
        g_string_append_printf(ranges, "%s%" PRIu64 "+%" PRIu64, i ? " " : "",
                               last + use->ranges[i], use->ranges[i + 1]);
        last += use->ranges[i] + use->ranges[i + 1];
    }
    g_autoptr(GString) first_reads = g_string_new(NULL);
    PgFirstRead read = {0};
    for (size_t at = 0; pg_first_reads_next(use, &at, &read);)
        g_string_append_printf(first_reads, "%s%" PRIu64 "+%" PRIu64 "@%" PRIu64,
                               first_reads->len ? " " : "", read.blocks.start * PG_FILE_BLOCK_BYTES,
                               (read.blocks.end - read.blocks.start) * PG_FILE_BLOCK_BYTES,
                               read.time_ns);
    put_number(row, "pid", step->process ? step->process->pid : 0);
    put_number(row, "space", step->item->space);
    put_number(row, "time_ns", step->item->time_ns);
    put_text(row, "use", pg_use_name(use->use));
    put_bytes(row, "path", use->path);
    put_bytes(row, "asked", use->asked);
    put_text(row, "error", use->error ? strerrorname_np((int)use->error) : NULL);
    put_number(row, "mode", use->mode);
    put_number_if(row, "size_bytes", use->mode != 0, use->size_bytes);
    put_number(row, "modified_ns", use->modified_ns);
    put_bytes(row, "target", use->target);
    put_number(row, "io_bytes", use->io_bytes);
    put_text(row, "ranges", ranges->str);
    put_text(row, "first_reads", first_reads->str);
    end(row);
}

void pg_row_writer_append(PgRowWriter *row, const PgStep *step)
{
    row->is_header = FALSE;
    if (row->of_files)
        put_file_use(row, step, step->item->note->file_use);
    else
        put_event(row, step);
}

/* The header is the row of an empty item, with each field's name in place of its value. */
void pg_row_writer_append_header(PgRowWriter *row, const PgModel *model)
{
    PgStep nothing = {.model = model, .item = &(PgItem){.event = {0}}};
    row->is_header = TRUE;
    if (row->of_files)
        put_file_use(row, &nothing, &(Pagein__FileUse)PAGEIN__FILE_USE__INIT);
    else
        put_event(row, &nothing);
}
