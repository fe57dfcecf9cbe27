#include "lib/producer/writer/text_line.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/printable.h"
#include "lib/recording/facts.h"
#include "lib/symbols/demangle.h"

static uint64_t clock_value(const PgTextLine *line)
{
    if (line->header->clock == PAGEIN__CLOCK__CLOCK_INSTRUCTIONS)
        return line->touch->event.instructions;
    unsigned __int128 elapsed_ns = line->touch->time_ns - line->first_touch_time_ns;
    return elapsed_ns * line->header->cycles_per_second / 1000000000;
}

static char *describe_code(const PgTextLine *line)
{
    uint64_t ip = line->touch->event.ip;
    const PgMapping *code = line->code;
    const PgSymbol *symbol = line->function ?: pg_mapping_find_symbol(code, PG_SYMBOL_FUNCTION, ip);
    if (symbol && pg_run_holds(line->header, PG_FACT(DESCRIPTIONS)))
        /* The name is the whole description, as it was read from a text file. */
        return g_strdup(symbol->name);
    g_autofree char *function = pg_demangle(symbol ? symbol->name : "???");

    int number = 0;
    const char *source =
        code && line->binary
            ? pg_binary_find_line(line->binary, line->linked_ip ?: ip - code->bias, &number)
            : NULL;
    if (source) {
        const char *slash = strrchr(source, '/');
        return g_strdup_printf("%s (%s:%d)", function, slash ? slash + 1 : source, number);
    }
    if (code && code->file)
        return g_strdup_printf("%s (in %s)", function, code->file->path);
    return g_steal_pointer(&function);
}

char *pg_text_line_describe(const PgTextLine *line)
{
    g_autofree char *code = describe_code(line);
    return pg_printable(code);
}

void pg_text_line_append(GString *text, const PgTextLine *line)
{
    const PgEvent *event = &line->touch->event;
    g_autofree char *made = line->description ? NULL : pg_text_line_describe(line);
    g_string_append_printf(
        text, "%4" PRIu64 " 0x%0*" PRIx64 " %c %12" PRIu64 " 0x%" PRIX64 ": %s\n", line->index,
        2 + line->word_bits / 4, event->address & ~(uint64_t)(line->header->page_size - 1),
        event->access == PG_ACCESS(EXEC) ? 'C' : 'D', clock_value(line), event->ip,
        made ? made : line->description);
}
