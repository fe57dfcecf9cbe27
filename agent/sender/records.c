#include "agent/sender/records.h"

#include <string.h>

#include "agent/sender/calls.h"
#include "agent/sender/loads.h"
#include "agent/sender/mappings.h"
#include "lib/base/error.h"

G_STATIC_ASSERT((int)RING_KERNEL_WRITE == PG_ACCESS(KERNEL_WRITE));
G_STATIC_ASSERT((int)RING_EXECED == PAGEIN__ENDING__ENDING_EXEC);
G_STATIC_ASSERT((int)RING_GAVE_UP == PAGEIN__ENDING__ENDING_RECORDER_FAILED);

/* A new image brings its own command and mappings; a forked child has its parent's. */
static void adopt_image(Process *process)
{
    g_ptr_array_add(process->next_command, NULL);
    g_strfreev(process->command);
    process->command = (GStrv)g_ptr_array_steal(process->next_command, NULL);
    pg_address_space_unmap(process->mappings, 0, UINT64_MAX);
}

static gboolean open_outputs(Process *process, GError **error)
{
    Run *run = process->run;
    gboolean is_first = run->space_count == 0;
    if (is_first && !run_start(run, (const char *const *)process->command, error))
        return FALSE;
    if (!run_is_text(run) || process->space)
        return TRUE;

    g_autoptr(GError) failure = NULL;
    process->text = text_file_new(run, process->pid, is_first ? error : &failure);
    if (failure) {
        pg_say("%s", failure->message);
        run->failed = TRUE;
    }
    return process->text || !is_first;
}

static gboolean start(Process *process, const RingRecord *record, GError **error)
{
    if (process->next_command->len > 0)
        adopt_image(process);
    process->pid = record->address;
    process->word_bits = record->detail;
    process->ended = FALSE;
    if (!open_outputs(process, error))
        return FALSE;

    PgProcessStart note = {.pid = process->pid,
                           .parent_pid = record->other,
                           .parent_space = process->space ?: process->parent_space,
                           .command = (const char *const *)process->command,
                           .word_bits = process->word_bits};
    if (note.parent_space)
        note.origin = process->space ? PAGEIN__ORIGIN__ORIGIN_EXEC : PAGEIN__ORIGIN__ORIGIN_FORK;
    process->space = ++process->run->space_count;
    pg_write_start(&process->run->notes, process->space, &note);
    g_clear_pointer(&process->loose_code, pg_loose_code_free);
    PgPerfMapSource source = {.pid = (pid_t)process->pid,
                              .since_wall_ns = pg_clock_wall_ns(process->run->time_ns)};
    process->loose_code = pg_loose_code_new(process->run->namer, &source);
    pg_space_restate(process_space(process));
    return TRUE;
}

/* The child is announced by its own first record, so a fork that fails leaves no trace. */
static void prepare_child(Process *parent, GPtrArray *processes)
{
    int socket = channel_take_descriptor(parent->channel);
    Channel *channel = channel_new(socket, channel_take_descriptor(parent->channel));
    if (!channel) {
        run_add_loss(parent->run, parent->space,
                     "a child could not be traced: pagein-sender is out of descriptors or memory");
        return;
    }
    Process *child = process_new(parent->run, channel);
    child->parent_space = parent->space;
    child->command = g_strdupv(parent->command);
    pg_address_space_copy(child->mappings, 0, parent->mappings, 0, UINT64_MAX);
    g_ptr_array_add(processes, child);
}

static PgItem item_of(const Process *process, Pagein__Kind kind)
{
    return (PgItem){.kind = kind, .space = process->space, .time_ns = process->run->time_ns};
}

static void add_event(Process *process, const RingRecord *record, const uint64_t *stack)
{
    Run *run = process->run;
    PgItem item = item_of(process, record->type == RECORD_TOUCH   ? PG_KIND(TOUCH)
                                   : record->type == RECORD_DIRTY ? PG_KIND(DIRTY)
                                                                  : PG_KIND(RETOUCH));
    item.event = (PgEvent){.access = record->detail,
                           .tid = record->tid,
                           .address = record->address,
                           .ip = record->ip,
                           .instructions = record->instructions};
    const PgMapping *code = process_mention(process, PG_SYMBOL_FUNCTION, record->ip);
    if (process->text && item.kind == PG_KIND(TOUCH))
        text_file_add(process->text, &item, process->word_bits, code);
    if (!run->producer)
        return;

    const PgMapping *page = process_mention(process, PG_SYMBOL_SECTION, record->address);
    pg_namer_mention(run->namer, page, PG_SYMBOL_VARIABLE, record->address);
    size_t depth = MIN(record->payload_bytes / sizeof *stack, RING_MAX_STACK_DEPTH);
    for (size_t i = 1; i < depth; i++)
        process_mention(process, PG_SYMBOL_FUNCTION, stack[i]);
    if (depth > 0)
        item.event.stack = pg_stack_ids_get(run->stacks, &(PgStack){.ips = stack, .depth = depth});
    pg_producer_add(run->producer, &item);
}

static void add_block(Process *process, const RingRecord *record, const uint8_t *lengths)
{
    if (!process->run->producer || record->payload_bytes == 0)
        return;
    /* Hand-written code can run on from one function into the next. */
    uint64_t last = record->address;
    for (uint16_t i = 0; i + 1 < record->payload_bytes; i++)
        last += lengths[i];
    const PgMapping *code = process_mention(process, PG_SYMBOL_FUNCTION, record->address);
    pg_namer_mention(process->run->namer, code, PG_SYMBOL_FUNCTION, last);

    PgItem item = item_of(process, PG_KIND(BLOCK));
    item.block = (PgBlock){record->address, 0, record->payload_bytes, lengths};
    pg_producer_add(process->run->producer, &item);
}

static void add_data_use(Process *process, const RingRecord *record)
{
    const PgMapping *mapping = process_mention(process, PG_SYMBOL_SECTION, record->address);
    if (!mapping || !mapping->image)
        return;
    /* One access can cover several small variables. */
    for (uint64_t i = 0; i < MIN(record->other, process->run->header.page_size); i++)
        pg_namer_mention(process->run->namer, mapping, PG_SYMBOL_VARIABLE, record->address + i);
    Pagein__DataUse note = PAGEIN__DATA_USE__INIT;
    note.address = record->address;
    note.size_bytes = record->other;
    note.written = record->detail;
    pg_write_note(&process->run->notes, process->space, PG_NOTE_OF(DATA_USE, data_use, &note));
}

static void add_interval(Process *process, const RingRecord *record)
{
    Pagein__Interval note = PAGEIN__INTERVAL__INIT;
    note.instructions = record->instructions;
    pg_write_note(&process->run->notes, process->space, PG_NOTE_OF(INTERVAL, interval, &note));
}

static void add_file_step(Process *process, const RingRecord *record, const char *payload)
{
    PgFileEvent event = {
        .space = process->space, .tid = record->tid, .time_ns = process->run->time_ns};
    if (!process->run->files || record->payload_bytes < sizeof event.step)
        return;
    memcpy(&event.step, payload, sizeof event.step);
    pg_file_event_set_texts(&event, payload + sizeof event.step,
                            record->payload_bytes - sizeof event.step);
    pg_file_notes_add(process->run->files, &event);
}

gboolean records_take_next(Process *process, GPtrArray *processes, GError **error)
{
    static union {
        char text[RING_MAX_PAYLOAD_BYTES + 1];
        uint64_t stack[RING_MAX_STACK_DEPTH];
    } payload;
    RingRecord record = channel_take(process->channel, payload.text);
    process->record_time_ns = record.time_ns;
    /*
     * Blocks and uses of data share the time of the item before them. A time of their own would
     * take more room than the rest of the item.
     */
    if (record.type != RECORD_BLOCK && record.type != RECORD_DATA_USE)
        process->run->time_ns = MAX(process->run->time_ns, record.time_ns);
    if (record.type != RECORD_FORK && record.type != RECORD_LOSS)
        process->instructions = record.instructions;

    switch (record.type) {
    case RECORD_WORD:
        g_ptr_array_add(process->next_command, g_strdup(payload.text));
        break;
    case RECORD_START:
        return start(process, &record, error);
    case RECORD_FORK:
        prepare_child(process, processes);
        break;
    case RECORD_END:
        process_end(process, record.detail, record.other);
        break;
    case RECORD_TOUCH:
    case RECORD_DIRTY:
    case RECORD_RETOUCH:
        add_event(process, &record, payload.stack);
        break;
    case RECORD_BLOCK:
        add_block(process, &record, (const uint8_t *)payload.text);
        break;
    case RECORD_DATA_USE:
        add_data_use(process, &record);
        break;
    case RECORD_CALLS:
        calls_take_record(process, &record, payload.text);
        break;
    case RECORD_LOAD:
        loads_take_record(process, &record, (const uint8_t *)payload.text);
        break;
    case RECORD_FILE:
        add_file_step(process, &record, payload.text);
        break;
    case RECORD_MARK:
        pg_write_mark(&process->run->notes, process->space, payload.text, record.tid,
                      record.instructions);
        break;
    case RECORD_INTERVAL:
        add_interval(process, &record);
        break;
    case RECORD_LOSS:
        run_add_loss(process->run, process->space, payload.text);
        break;
    default:
        mappings_take_record(process, &record, payload.text);
        break;
    }
    return TRUE;
}
