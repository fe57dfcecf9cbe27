/* Reads CPython's code objects. python.c finds their layout. */
#include "lib/symbols/python.h"

#define INSTRUCTION_BYTES 2

/* These bits of a text's state follow the three that hold the width of its characters. */
#define TEXT_IS_COMPACT (1 << 3)
#define TEXT_IS_ASCII (1 << 4)

/* Python stands for a byte of a path that is not UTF-8 by a character from this one on. */
#define FIRST_ESCAPE 0xdc80

/* Each entry of a table of lines begins with a byte that has this bit, and these forms in it. */
#define ENTRY_BIT 0x80
enum {
    FORM_SAME_LINE = 10, /* The next two forms move on by one line, and by two. */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
};

typedef struct {
    const PgPythonLayout *layout;
    PgMemoryReader read;
    void *memory;
} Process;

/* Returns 0 if the number cannot be read. */
static uint64_t read_number(const Process *process, uint64_t address, size_t size_bytes)
{
    uint64_t number = 0;
    return process->read(process->memory, address, &number, size_bytes) == size_bytes ? number : 0;
}

static char *read_text(const Process *process, uint64_t address)
{
    const PgPythonLayout *layout = process->layout;
    uint64_t state =
        read_number(process, address + layout->text_state, 4) >> layout->text_kind_shift;
    uint64_t length = read_number(process, address + layout->text_length, 8);
    size_t width = state & 7;
    if (!(state & TEXT_IS_COMPACT) || (width != 1 && width != 2 && width != 4))
        return NULL;
    uint8_t bytes[PG_PYTHON_TEXT_BYTES];
    size_t size_bytes = MIN(length, sizeof bytes / width) * width;
    uint64_t data =
        address + (state & TEXT_IS_ASCII ? layout->text_ascii_data : layout->text_wide_data);
    if (process->read(process->memory, data, bytes, size_bytes) != size_bytes)
        return NULL;
    GString *text = g_string_new(NULL);
    for (PgCursor at = {bytes, size_bytes, FALSE}; at.left_bytes;) {
        gunichar character = pg_cursor_fixed(&at, width);
        if (character - FIRST_ESCAPE < 0x80)
            g_string_append_c(text, (char)character);
        else
            g_string_append_unichar(text, g_unichar_validate(character) ? character : '?');
    }
    return g_string_free(text, FALSE);
}

static GBytes *read_table(const Process *process, uint64_t address)
{
    size_t size_bytes =
        MIN(read_number(process, address + process->layout->bytes_size, 8), PG_PYTHON_TABLE_BYTES);
    void *bytes = g_malloc(size_bytes);
    size_bytes =
        process->read(process->memory, address + process->layout->bytes_data, bytes, size_bytes);
    return g_bytes_new_take(bytes, size_bytes);
}

PgPythonCode *pg_python_code_read(const PgPythonLayout *layout, uint64_t address,
                                  PgMemoryReader read, void *memory)
{
    Process process = {layout, read, memory};
    PgPythonCode *code = g_new(PgPythonCode, 1);
    *code = (PgPythonCode){
        .name = read_text(&process, read_number(&process, address + layout->code_name, 8)),
        .file = read_text(&process, read_number(&process, address + layout->code_file, 8)),
        .first_line = (int32_t)read_number(&process, address + layout->code_first_line, 4),
        .table = read_table(&process, read_number(&process, address + layout->code_table, 8))};
    return code;
}

void pg_python_code_free(PgPythonCode *code)
{
    g_free(code->name);
    g_free(code->file);
    g_bytes_unref(code->table);
    g_free(code);
}

/* A number has six bits in each byte, lowest first, and its sign in its lowest bit. */
static int64_t read_line_step(PgCursor *table)
{
    uint64_t number = 0;
    for (unsigned shift = 0, more = TRUE; more && shift < 36; shift += 6) {
        uint64_t byte = pg_cursor_fixed(table, 1);
        number |= (byte & 0x3f) << shift;
        more = byte & 0x40;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

uint32_t pg_python_code_line(const PgPythonCode *code, int64_t offset_bytes)
{
    int64_t line = code->first_line;
    if (offset_bytes < 0)
        return offset_bytes == -INSTRUCTION_BYTES ? MAX(line, 0) : 0;
    PgCursor table = {0};
    table.at = g_bytes_get_data(code->table, &table.left_bytes);
    for (int64_t end_bytes = 0; table.left_bytes;) {
        unsigned head = pg_cursor_fixed(&table, 1);
        if (!(head & ENTRY_BIT))
            continue;
        unsigned form = head >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_line_step(&table);
        else if (form >= FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        end_bytes += (int64_t)((head & 7) + 1) * INSTRUCTION_BYTES;
        if (offset_bytes < end_bytes)
            return form == FORM_NO_LINE || table.failed || line < 0 || line > INT32_MAX ? 0 : line;
    }
    return 0;
}
