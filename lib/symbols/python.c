#include "lib/symbols/python.h"

#include <string.h>

#define RUNTIME_SECTION ".PyRuntime"
#define OFFSETS_COOKIE "xdebugpy"
#define OWNED_BY_LOOP 3 /* Every `owner` from this one on marks a frame on the machine's stack. */

/* These two versions do not publish their offsets. `first_interpreter` is relative here. */
static const PgPythonLayout VERSION_3_11 = {.first_interpreter = 40,
                                            .interpreter_next = 0,
                                            .interpreter_threads = 16,
                                            .thread_next = 8,
                                            .thread_id = 152,
                                            .thread_frame = 56,
                                            .has_loops = TRUE,
                                            .loop_frame = 8,
                                            .loop_previous = 16,
                                            .frame_previous = 48,
                                            .frame_code = 32,
                                            .frame_instruction = 56,
                                            .frame_entry = 68,
                                            .least_entry = 1,
                                            .code_name = 128,
                                            .code_file = 112,
                                            .code_table = 136,
                                            .code_first_line = 72,
                                            .code_instructions = 184,
                                            .bytes_size = 16,
                                            .bytes_data = 32,
                                            .text_length = 16,
                                            .text_state = 32,
                                            .text_kind_shift = 2,
                                            .text_ascii_data = 48,
                                            .text_wide_data = 72};
static const PgPythonLayout VERSION_3_12 = {.first_interpreter = 40,
                                            .interpreter_next = 0,
                                            .interpreter_threads = 72,
                                            .thread_next = 8,
                                            .thread_id = 136,
                                            .thread_frame = 56,
                                            .has_loops = TRUE,
                                            .loop_frame = 0,
                                            .loop_previous = 8,
                                            .frame_previous = 8,
                                            .frame_code = 0,
                                            .frame_instruction = 56,
                                            .frame_entry = 70,
                                            .least_entry = OWNED_BY_LOOP,
                                            .has_shims = TRUE,
                                            .code_name = 128,
                                            .code_file = 112,
                                            .code_table = 136,
                                            .code_first_line = 68,
                                            .code_instructions = 192,
                                            .bytes_size = 16,
                                            .bytes_data = 32,
                                            .text_length = 16,
                                            .text_state = 32,
                                            .text_kind_shift = 2,
                                            .text_ascii_data = 40,
                                            .text_wide_data = 56};

/*
 * From 3.13 on, the runtime begins with a table of offsets, _Py_DebugOffsets. Each version adds to
 * that table in the middle, so these say at which word each of its groups begins.
 */
static const struct {
    unsigned minor_version;
    unsigned thread, thread_id, frame, code, bytes, text;
} TABLES[] = {
    {13, 19, 24, 28, 34, 64, 67},
    {14, 22, 27, 31, 39, 74, 77},
    {15, 22, 30, 39, 47, 86, 89},
};

/* These words are the same in every version, or lie at the same place within their groups. */
enum {
    WORD_VERSION = 1,
    WORD_FREE_THREADED = 2,
    WORD_FIRST_INTERPRETER = 5,
    WORD_INTERPRETER_NEXT = 8,
    WORD_INTERPRETER_THREADS = 9,
    THREAD_NEXT = 2,
    THREAD_FRAME = 4,
    FRAME_PREVIOUS = 1,
    FRAME_CODE = 2,
    FRAME_INSTRUCTION = 3,
    FRAME_OWNER = 5,
    CODE_FILE = 1,
    CODE_QUALIFIED_NAME = 3,
    CODE_TABLE = 4,
    CODE_FIRST_LINE = 5,
    CODE_INSTRUCTIONS = 9,
    BYTES_SIZE = 1,
    BYTES_DATA = 2,
    TEXT_STATE = 1,
    TEXT_LENGTH = 2,
    TEXT_ASCII_DATA = 3,
};

static gboolean read_table(PgCursor runtime, PgPythonLayout *layout)
{
#define WORD(index) pg_cursor_element(runtime, index, sizeof(uint64_t))
    size_t i = 0;
    while (i < G_N_ELEMENTS(TABLES) &&
           WORD(WORD_VERSION) >> 16 != (3 << 8 | TABLES[i].minor_version))
        i++;
    if (i == G_N_ELEMENTS(TABLES))
        return FALSE;
    *layout = (PgPythonLayout){
        .first_interpreter = WORD(WORD_FIRST_INTERPRETER),
        .interpreter_next = WORD(WORD_INTERPRETER_NEXT),
        .interpreter_threads = WORD(WORD_INTERPRETER_THREADS),
        .thread_next = WORD(TABLES[i].thread + THREAD_NEXT),
        .thread_id = WORD(TABLES[i].thread_id),
        .thread_frame = WORD(TABLES[i].thread + THREAD_FRAME),
        .frame_previous = WORD(TABLES[i].frame + FRAME_PREVIOUS),
        .frame_code = WORD(TABLES[i].frame + FRAME_CODE),
        .frame_instruction = WORD(TABLES[i].frame + FRAME_INSTRUCTION),
        .frame_entry = WORD(TABLES[i].frame + FRAME_OWNER),
        .least_entry = OWNED_BY_LOOP,
        .has_shims = TRUE,
        .code_name = WORD(TABLES[i].code + CODE_QUALIFIED_NAME),
        .code_file = WORD(TABLES[i].code + CODE_FILE),
        .code_table = WORD(TABLES[i].code + CODE_TABLE),
        .code_first_line = WORD(TABLES[i].code + CODE_FIRST_LINE),
        .code_instructions = WORD(TABLES[i].code + CODE_INSTRUCTIONS),
        .bytes_size = WORD(TABLES[i].bytes + BYTES_SIZE),
        .bytes_data = WORD(TABLES[i].bytes + BYTES_DATA),
        .text_length = WORD(TABLES[i].text + TEXT_LENGTH),
        .text_state = WORD(TABLES[i].text + TEXT_STATE),
        .text_kind_shift = WORD(WORD_FREE_THREADED) && TABLES[i].minor_version > 13 ? 8 : 2,
        .text_ascii_data = WORD(TABLES[i].text + TEXT_ASCII_DATA),
        /* A text that is not ASCII has the length and the address of its UTF-8 first. */
        .text_wide_data = WORD(TABLES[i].text + TEXT_ASCII_DATA) + 2 * sizeof(uint64_t)};
#undef WORD
    uint16_t frame_end =
        MAX(MAX(layout->frame_previous, layout->frame_code), layout->frame_instruction);
    uint16_t code_end = MAX(MAX(layout->code_name, layout->code_file),
                            MAX(layout->code_table, layout->code_first_line));
    return frame_end < layout->frame_entry &&
           layout->frame_entry + sizeof(uint64_t) <= PG_PYTHON_FRAME_BYTES &&
           code_end + sizeof(uint64_t) <= PG_PYTHON_CODE_BYTES;
}

/* Returns the linked address of a symbol that the binary exports, or 0 if it exports none such. */
static uint64_t find_export(Elf *elf, const char *name)
{
    Elf_Data *symbols = pg_elf_section_data(elf, ".dynsym");
    PgCursor names = pg_elf_section_bytes(elf, ".dynstr");
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF &&
            g_strcmp0(pg_cursor_string(pg_cursor_after(names, symbol.st_name)), name) == 0)
            return symbol.st_value;
    return 0;
}

static gboolean read_layout(Elf *elf, PgPythonLayout *layout)
{
    PgCursor runtime = pg_elf_section_bytes(elf, RUNTIME_SECTION);
    if (runtime.left_bytes >= strlen(OFFSETS_COOKIE) &&
        memcmp(runtime.at, OFFSETS_COOKIE, strlen(OFFSETS_COOKIE)) == 0)
        return read_table(runtime, layout);
    uint64_t address = find_export(elf, "Py_Version");
    uint64_t version = address ? pg_cursor_element(pg_elf_bytes_at(elf, address), 0, 4) >> 16 : 0;
    *layout = version == (3 << 8 | 11) ? VERSION_3_11 : VERSION_3_12;
    return version == (3 << 8 | 11) || version == (3 << 8 | 12);
}

PgPythonKind pg_python_find(Elf *elf, const char *path, PgPythonLayout *layout)
{
    uint64_t runtime = pg_elf_section_address(elf, RUNTIME_SECTION);
    if (!runtime) {
        /* An old interpreter has no such section. */
        gboolean may_be_old = strstr(strrchr(path, '/') ?: path, "python") != NULL;
        return may_be_old && find_export(elf, "PyEval_EvalCode") ? PG_PYTHON_UNKNOWN
                                                                 : PG_PYTHON_ABSENT;
    }
    if (gelf_getclass(elf) != ELFCLASS64 || !read_layout(elf, layout))
        return PG_PYTHON_UNKNOWN;
    layout->first_interpreter += runtime;
    return PG_PYTHON_KNOWN;
}
