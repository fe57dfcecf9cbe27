#include "lib/export/text_writer.h"

#include "lib/base/printable.h"
#include "lib/producer/writer/text_line.h"
#include "lib/recording/facts.h"

/* This is a prime, so that aligned addresses spread over all the slots. */
#define RECENT_COUNT 4093

/*
 * A cached description of code. Demangling a name and finding its line cost more than all the rest
 * of a touch.
 */
typedef struct {
    const PgMapping *code;
    /* It is kept because the function at an address of generated code changes. */
    const PgSymbol *function;
    uint64_t ip;
    char *text;
} Description;

/* The numbering of a process's lines, which carries on through an exec. */
typedef struct {
    uint64_t next_index;
    uint64_t first_touch_time_ns;
    uint32_t announced_space; /* the latest address space whose command a banner has given */
} Numbering;

struct PgTextWriter {
    const PgModel *model;
    PgNames *names;
    GPtrArray *numberings;
    GHashTable *by_space;
    const Numbering *latest;
    Description recent[RECENT_COUNT];
};

PgTextWriter *pg_text_writer_new(const PgModel *model, PgNames *names)
{
    PgTextWriter *writer = g_new0(PgTextWriter, 1);
    writer->model = model;
    writer->names = names;
    writer->numberings = g_ptr_array_new_with_free_func(g_free);
    writer->by_space = g_hash_table_new(NULL, NULL);
    return writer;
}

void pg_text_writer_free(PgTextWriter *writer)
{
    for (size_t i = 0; i < RECENT_COUNT; i++)
        g_free(writer->recent[i].text);
    g_hash_table_unref(writer->by_space);
    g_ptr_array_unref(writer->numberings);
    g_free(writer);
}

static Numbering *numbering_of(PgTextWriter *writer, const PgProcess *process)
{
    Numbering *numbering = g_hash_table_lookup(writer->by_space, GUINT_TO_POINTER(process->space));
    if (numbering)
        return numbering;
    if (process->origin == PAGEIN__ORIGIN__ORIGIN_EXEC)
        numbering = g_hash_table_lookup(writer->by_space, GUINT_TO_POINTER(process->parent_space));
    if (!numbering) {
        numbering = g_new0(Numbering, 1);
        g_ptr_array_add(writer->numberings, numbering);
    }
    g_hash_table_insert(writer->by_space, GUINT_TO_POINTER(process->space), numbering);
    return numbering;
}

static void append_banner(GString *out, Numbering *numbering, const PgProcess *process)
{
    gboolean is_news = numbering->announced_space != process->space;
    numbering->announced_space = process->space;
    g_autofree char *command =
        pg_printable_command(is_news ? (const char *const *)process->command : NULL);
    if (process->pid)
        g_string_append_printf(out, "==%u==%s%s\n", process->pid, *command ? " Command: " : "",
                               command);
}

static const char *describe(PgTextWriter *writer, PgTextLine *line)
{
    uint64_t ip = line->touch->event.ip;
    Description *recent = &writer->recent[ip % RECENT_COUNT];
    line->function = pg_names_find(writer->names, line->code, PG_SYMBOL_FUNCTION, ip);
    if (!recent->text || recent->ip != ip || recent->code != line->code ||
        recent->function != line->function) {
        line->linked_ip = ip;
        const PgFile *file = pg_names_link(writer->names, line->code, &line->linked_ip);
        line->binary = pg_names_lines(writer->names, file);
        g_free(recent->text);
        *recent = (Description){line->code, line->function, ip, pg_text_line_describe(line)};
    }
    return recent->text;
}

void pg_text_writer_append(PgTextWriter *writer, GString *out, const PgStep *step)
{
    const PgItem *item = step->item;
    const PgProcess *process = step->process;
    if (!process)
        return;
    Numbering *numbering = numbering_of(writer, process);
    /* A text file keeps its own numbers, gaps and all, and its own clock. */
    gboolean is_text = !pg_run_holds(writer->model->header, PG_FACT(TIMES));
    if (is_text && pg_item_note(item, PG_NOTE(LOSS)))
        numbering->next_index += item->note->loss->count;
    if (item->kind != PG_KIND(TOUCH))
        return;

    if (numbering->next_index == 0 && !is_text)
        numbering->first_touch_time_ns = item->time_ns;
    if (step->left_out) {
        numbering->next_index++;
        return;
    }
    if (writer->latest && writer->latest != numbering)
        append_banner(out, numbering, process);
    writer->latest = numbering;
    const PgMapping *code = pg_process_mapping(process, item->event.ip);
    PgTextLine line = {
        .header = writer->model->header,
        .index = numbering->next_index++,
        .word_bits = process->word_bits,
        .first_touch_time_ns = numbering->first_touch_time_ns,
        .touch = item,
        .code = code,
    };
    line.description = describe(writer, &line);
    pg_text_line_append(out, &line);
}
