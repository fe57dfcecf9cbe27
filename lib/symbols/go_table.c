#include "lib/symbols/go_table.h"

#include <string.h>

#include "lib/base/compare.h"

/* Each layout's magic number, by the version of Go that brought it. */
#define GO_1_2 0xfffffffbU
#define GO_1_16 0xfffffffaU
#define GO_1_18 0xfffffff0U
#define GO_1_20 0xfffffff1U

/* These number some words of the runtime's `moduledata`, whose first word points to the table. */
enum {
    MODULE_NAMES = 1,
    MODULE_FIRST_ADDRESS = 20,
    MODULE_TEXT = 22
};

/* These number the 32-bit fields that follow a function's address in its record. */
enum {
    FIELD_NAME = 0,
    FIELD_FRAME_SIZES = 3,
    FIELD_FILES = 4,
    FIELD_LINES = 5,
    FIELD_UNIT = 7,
    FIELD_FLAGS = 8 /* From Go 1.20 on it is the next field. The flags are its second byte. */
};

enum {
    FLAG_TOP_FRAME = 1 << 0,
    FLAG_WRITES_SP = 1 << 1
};

struct PgGoTable {
    /* For each relocated word, this has what the loader would write if it loaded the file at 0. */
    GHashTable *relocated;
    size_t word_bytes;
    uint32_t magic;
    uint64_t step_bytes;
    size_t count;
    uint64_t text;      /* The functions' addresses count from here. */
    size_t entry_bytes; /* This is the size of an address or an offset in `entries`. */
    uint64_t entries_address;
    PgCursor entries; /* each function's address and record, and then the last one's end */
    PgCursor records;
    PgCursor names;
    PgCursor file_offsets;
    PgCursor files;
    PgCursor values;
};

/* Some linkers leave a pointer 0 in a position-independent file, with its value in a relocation. */
static GHashTable *read_relocations(Elf *elf)
{
    GHashTable *relocated = g_hash_table_new(NULL, NULL);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela entry;
        for (int i = 0; gelf_getrela(data, i, &entry); i++)
            if (GELF_R_SYM(entry.r_info) == STN_UNDEF)
                g_hash_table_insert(relocated, GSIZE_TO_POINTER(entry.r_offset),
                                    GSIZE_TO_POINTER(entry.r_addend));
    }
    return relocated;
}

/* Returns an element of an array of pointers that is linked at `address`. */
static uint64_t pointer_at(const PgGoTable *table, PgCursor array, uint64_t address, uint64_t index)
{
    void *place = GSIZE_TO_POINTER(address + index * table->word_bytes);
    return pg_cursor_element(array, index, table->word_bytes)
               ?: GPOINTER_TO_SIZE(g_hash_table_lookup(table->relocated, place));
}

static gboolean has_offsets_for_addresses(const PgGoTable *table)
{
    return table->magic == GO_1_18 || table->magic == GO_1_20;
}

static uint64_t function_address(const PgGoTable *table, size_t index)
{
    return has_offsets_for_addresses(table)
               ? table->text + pg_cursor_element(table->entries, 2 * index, table->entry_bytes)
               : pointer_at(table, table->entries, table->entries_address, 2 * index);
}

static gboolean read_header(PgGoTable *table, Elf *elf, uint64_t address)
{
    PgCursor start = pg_elf_bytes_at(elf, address);
    PgCursor words = start;
    table->magic = pg_cursor_fixed(&words, 4);
    uint64_t zeroes = pg_cursor_fixed(&words, 2);
    table->step_bytes = pg_cursor_fixed(&words, 1);
    size_t word_bytes = pg_cursor_fixed(&words, 1);
    if (zeroes || !table->step_bytes || word_bytes != table->word_bytes ||
        (table->magic != GO_1_2 && table->magic != GO_1_16 && !has_offsets_for_addresses(table)))
        return FALSE;
    table->count = pg_cursor_element(words, 0, word_bytes);
    table->entry_bytes = has_offsets_for_addresses(table) ? 4 : word_bytes;

    if (table->magic == GO_1_2) {
        table->records = table->names = table->files = table->values = start;
        table->entries = pg_cursor_after(words, word_bytes);
        PgCursor end = pg_cursor_after(table->entries, (2 * table->count + 1) * word_bytes);
        table->file_offsets = pg_cursor_after(start, pg_cursor_fixed(&end, 4));
    } else {
        PgCursor *const parts[] = {&table->names, &table->file_offsets, &table->files,
                                   &table->values, &table->entries};
        size_t first = table->magic == GO_1_16 ? 2 : 3;
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            *parts[i] = pg_cursor_after(start, pg_cursor_element(words, first + i, word_bytes));
        table->records = table->entries;
    }
    table->entries_address = address + (start.left_bytes - table->entries.left_bytes);
    return table->count && table->count < table->entries.left_bytes / (2 * table->entry_bytes);
}

static gboolean read_module(PgGoTable *table, Elf *elf, PgCursor module, uint64_t address)
{
    uint64_t header = pointer_at(table, module, address, 0);
    if (!header || !read_header(table, elf, header))
        return FALSE;
    if (table->magic == GO_1_2)
        return TRUE;
    table->text = pointer_at(table, module, address, MODULE_TEXT);
    PgCursor names = pg_elf_bytes_at(elf, pointer_at(table, module, address, MODULE_NAMES));
    return names.at == table->names.at &&
           function_address(table, 0) == pointer_at(table, module, address, MODULE_FIRST_ADDRESS);
}

/*
 * The system's linker merges the table into another section, and puts C code before Go's. So the
 * table and the start of Go's code are found as the runtime finds them, through its `moduledata`.
 */
static gboolean find_module(PgGoTable *table, Elf *elf, const char *section_name)
{
    uint64_t address = pg_elf_section_address(elf, section_name);
    for (PgCursor data = pg_elf_bytes_at(elf, address); address && data.left_bytes;
         data = pg_cursor_after(data, table->word_bytes), address += table->word_bytes)
        if (read_module(table, elf, data, address))
            return TRUE;
    return FALSE;
}

PgGoTable *pg_go_table_open(Elf *elf)
{
    if (!pg_elf_section_address(elf, ".noptrdata"))
        return NULL;
    g_autoptr(PgGoTable) table = g_new0(PgGoTable, 1);
    table->word_bytes = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
    table->relocated = read_relocations(elf);
    /* Go had no `moduledata` before 1.5. */
    gboolean is_found = (read_header(table, elf, pg_elf_section_address(elf, ".gopclntab")) &&
                         !has_offsets_for_addresses(table)) ||
                        find_module(table, elf, ".go.module") ||
                        find_module(table, elf, ".noptrdata");
    return is_found ? g_steal_pointer(&table) : NULL;
}

void pg_go_table_free(PgGoTable *table)
{
    g_hash_table_unref(table->relocated);
    g_free(table);
}

size_t pg_go_table_count(const PgGoTable *table)
{
    return table->count;
}

static uint32_t field_of(const PgGoTable *table, size_t index, unsigned field)
{
    uint64_t offset = pg_cursor_element(table->entries, 2 * index + 1, table->entry_bytes);
    return pg_cursor_element(pg_cursor_after(table->records, offset + table->entry_bytes), field,
                             4);
}

PgSymbol pg_go_table_function(const PgGoTable *table, size_t index)
{
    uint64_t start = function_address(table, index);
    uint64_t end = function_address(table, index + 1);
    PgCursor name = pg_cursor_after(table->names, field_of(table, index, FIELD_NAME));
    return (PgSymbol){start, end - start, start < end ? pg_cursor_string(name) : NULL};
}

/*
 * Returns the value that one of a function's lists has at an address, or -1 if it has none. A list
 * gives each stretch of the function's code as a change of the value, and a length.
 */
static int32_t value_at(const PgGoTable *table, size_t index, unsigned field, uint64_t address)
{
    uint32_t offset = field_of(table, index, field);
    PgCursor list = pg_cursor_after(table->values, offset);
    uint32_t value = UINT32_MAX;
    uint64_t start = function_address(table, index);
    for (uint64_t end = start; offset && !list.failed;) {
        uint32_t change = pg_cursor_unsigned(&list);
        if (change == 0 && end != start)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += pg_cursor_unsigned(&list) * table->step_bytes;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

const char *pg_go_table_find_line(const PgGoTable *table, uint64_t address, int *line)
{
    size_t after = PG_FIRST_WHERE(i, table->count, function_address(table, i) > address);
    if (after == 0)
        return NULL;
    size_t index = after - 1;
    int32_t file = value_at(table, index, FIELD_FILES, address);
    int32_t number = value_at(table, index, FIELD_LINES, address);
    if (file < 0 || number <= 0)
        return NULL;
    *line = number;
    uint64_t first_file = table->magic == GO_1_2 ? 0 : field_of(table, index, FIELD_UNIT);
    return pg_cursor_string(pg_cursor_after(
        table->files, pg_cursor_element(table->file_offsets, first_file + file, 4)));
}

gboolean pg_go_table_find_frame(const PgGoTable *table, uint64_t address, PgGoFrame *frame)
{
    size_t after = PG_FIRST_WHERE(i, table->count + 1, function_address(table, i) > address);
    if (after == 0 || after > table->count || !has_offsets_for_addresses(table))
        return FALSE;
    size_t index = after - 1;
    uint32_t flags = field_of(table, index, FIELD_FLAGS + (table->magic == GO_1_20)) >> 8;
    /* The entry only jumps. The other two leave a goroutine for the scheduler's stack for good. */
    const char *name = pg_go_table_function(table, index).name ?: "";
    gboolean is_root = (g_str_has_prefix(name, "_rt0_") && !strstr(name, "_lib")) ||
                       g_str_equal(name, "runtime.mcall") || g_str_equal(name, "runtime.morestack");
    *frame = (PgGoFrame){value_at(table, index, FIELD_FRAME_SIZES, address),
                         flags & FLAG_TOP_FRAME || is_root, (flags & FLAG_WRITES_SP) != 0,
                         g_str_equal(name, "runtime.clone") ? function_address(table, index) : 0};
    return frame->size_bytes >= 0 && frame->size_bytes < INT32_MAX / 2;
}
