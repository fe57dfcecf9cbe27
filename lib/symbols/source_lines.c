#include "lib/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "lib/symbols/line_table.h"
#include "lib/symbols/packed_sections.h"
#include "lib/symbols/search.h"
#include "lib/symbols/split_units.h"
#include "lib/symbols/stack_frame.h"

#define MAX_NESTING 256

/* A span is a stretch of live code. Its owner is a unit, a function or a sequence of lines. */
typedef struct Span {
    PgSymbol range;
    void *owner;
    struct Span *twin; /* This is another owner of the same code, which the linker has folded. */
} Span;

/* A compilation unit. Its lines and its functions are each read when they are first needed. */
typedef struct {
    Dwarf_Die die;
    GPtrArray *sequences;
    GTree *sequence_spans;
    GPtrArray *functions; /* Dwarf_Die */
    GTree *function_spans;
    /* The functions' lists of ranges count from this address, if libdw does not know their base. */
    Dwarf_Addr missing_base;
} Unit;

struct PgSourceLines {
    Elf *elf;
    PgBinary *binary;
    GPtrArray *unpacked;
    Dwarf *dwarf;
    Elf *shared_elf; /* This has what dwz moved out of several debug files. It may be NULL. */
    Dwarf *shared_dwarf;
    PgSplitUnits *split_units;
    GTree *code_spans; /* the executable sections */
    GPtrArray *units;
    GTree *unit_spans;
};

static void free_span(void *first)
{
    for (Span *span = first, *twin; span; span = twin) {
        twin = span->twin;
        g_free(span);
    }
}

static GTree *spans_new(void)
{
    return g_tree_new_full(pg_symbols_compare, NULL, free_span, NULL);
}

static Span *span_at(GTree *spans, uint64_t address)
{
    return g_tree_search(spans, pg_symbol_direction, &address);
}

/* Adds a span, unless it overlaps an earlier one. A span of the very same range becomes a twin. */
static void add_span(GTree *spans, uint64_t start, uint64_t end, void *owner)
{
    Span span = {{start, end - start, NULL}, owner, NULL};
    if (end <= start)
        return;
    Span *old = (Span *)pg_symbols_find_overlap(spans, &span.range);
    if (!old) {
        Span *copy = g_memdup2(&span, sizeof span);
        g_tree_insert(spans, copy, copy);
    } else if (old->range.address == start && old->range.size_bytes == end - start) {
        span.twin = old->twin;
        old->twin = g_memdup2(&span, sizeof span);
    }
}

/*
 * Dropped code is given the address 0, 1 or -1, or its offset in its object file's section. Such an
 * offset can lie within the program's code, but only by chance at the start of a function.
 */
static gboolean is_live(const PgSourceLines *lines, uint64_t start, uint64_t end)
{
    if (!span_at(lines->code_spans, start) || !span_at(lines->code_spans, end - 1))
        return FALSE;
    const PgSymbol *function = pg_binary_find_symbol(lines->binary, PG_SYMBOL_FUNCTION, start);
    return !function || function->address == start;
}

typedef struct {
    Dwarf_Die *die;
    Dwarf_Addr missing_base;
    ptrdiff_t next;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
} Ranges;

static gboolean next_range(Ranges *ranges)
{
    ranges->next =
        dwarf_ranges(ranges->die, ranges->next, &ranges->base, &ranges->start, &ranges->end);
    if (ranges->missing_base && !ranges->base && dwarf_hasattr(ranges->die, DW_AT_ranges)) {
        ranges->start += ranges->missing_base;
        ranges->end += ranges->missing_base;
    }
    return ranges->next > 0;
}

static void add_live_ranges(const PgSourceLines *lines, GTree *spans, Ranges ranges, void *owner)
{
    while (next_range(&ranges))
        if (is_live(lines, ranges.start, ranges.end))
            add_span(spans, ranges.start, ranges.end, owner);
}

static void free_unit(void *data)
{
    Unit *unit = data;
    g_clear_pointer(&unit->sequence_spans, g_tree_unref);
    g_clear_pointer(&unit->sequences, g_ptr_array_unref);
    g_clear_pointer(&unit->function_spans, g_tree_unref);
    g_clear_pointer(&unit->functions, g_ptr_array_unref);
    g_free(unit);
}

/*
 * Every unit is read. .debug_aranges would be an index of them, but clang writes none, and that of
 * other compilers includes dropped code.
 */
static void read_units(PgSourceLines *lines)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(lines->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            add_span(lines->code_spans, header.sh_addr, header.sh_addr + header.sh_size, NULL);
    lines->unit_spans = spans_new();
    Dwarf_Die die;
    for (Dwarf_CU *each = NULL;
         dwarf_get_units(lines->dwarf, each, &each, NULL, NULL, &die, NULL) == 0;) {
        Unit *unit = g_memdup2(&(Unit){.die = die}, sizeof *unit);
        g_ptr_array_add(lines->units, unit);
        add_live_ranges(lines, lines->unit_spans, (Ranges){.die = &die}, unit);
    }
}

static void read_sequences(const PgSourceLines *lines, Unit *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = UINT64_MAX;
    dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset);
    PgCursor tables = pg_elf_section_bytes(lines->elf, ".debug_line");
    if (tables.failed)
        tables = pg_elf_section_bytes(lines->elf, ".zdebug_line");
    unit->sequences = pg_line_table_read(pg_cursor_after(tables, offset));
    unit->sequence_spans = spans_new();
    for (guint i = 0; i < unit->sequences->len; i++) {
        PgLineSequence *sequence = unit->sequences->pdata[i];
        if (is_live(lines, sequence->rows[0].address, sequence->end))
            add_span(unit->sequence_spans, sequence->rows[0].address, sequence->end, sequence);
    }
}

/* A function can lie anywhere: in a namespace, a class, a module or another function. */
static void add_functions(const PgSourceLines *lines, Unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    if (depth > MAX_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        if (dwarf_tag(&child) == DW_TAG_subprogram &&
            (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges))) {
            Dwarf_Die *function = g_memdup2(&child, sizeof child);
            g_ptr_array_add(unit->functions, function);
            add_live_ranges(lines, unit->function_spans,
                            (Ranges){.die = function, .missing_base = unit->missing_base},
                            function);
        }
        add_functions(lines, unit, &child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static void read_functions(const PgSourceLines *lines, Unit *unit)
{
    unit->functions = g_ptr_array_new_with_free_func(g_free);
    unit->function_spans = spans_new();
    uint8_t type = 0;
    Dwarf_Die root = {0};
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &root, NULL, NULL, NULL);
    gboolean is_found = type == DW_UT_skeleton && root.addr;
    if (type == DW_UT_skeleton && !is_found) {
        is_found = pg_split_units_find(lines->split_units, &unit->die, &root);
        dwarf_lowpc(&unit->die, &unit->missing_base);
    }
    add_functions(lines, unit, is_found ? &root : &unit->die, 0);
}

static const Span *function_at(const PgSourceLines *lines, Unit *unit, uint64_t address)
{
    if (!unit->functions)
        read_functions(lines, unit);
    return span_at(unit->function_spans, address);
}

static const Span *unit_at(PgSourceLines *lines, uint64_t address)
{
    if (!lines->unit_spans)
        read_units(lines);
    return span_at(lines->unit_spans, address);
}

static const char *file_name(Unit *unit, uint64_t index)
{
    Dwarf_Files *files;
    return dwarf_getsrcfiles(&unit->die, &files, NULL) == 0
               ? dwarf_filesrc(files, index, NULL, NULL)
               : NULL;
}

/*
 * Folded code has a sequence of lines for each function that was merged into it. This returns the
 * sequence that begins nearest after the declaration of `function`.
 */
static const Span *choose_twin(const Span *sequences, const Span *function)
{
    int declared = 0;
    if (!function || dwarf_decl_line(function->owner, &declared) != 0)
        return sequences;
    const Span *best = sequences;
    uint32_t least = UINT32_MAX;
    for (const Span *span = sequences; span; span = span->twin) {
        uint32_t distance = ((const PgLineSequence *)span->owner)->rows[0].line - declared;
        if (distance < least) {
            least = distance;
            best = span;
        }
    }
    return best;
}

static PgStackFrame place_in(const PgSourceLines *lines, Unit *unit, uint64_t address)
{
    if (!unit->sequences)
        read_sequences(lines, unit);
    const Span *span = span_at(unit->sequence_spans, address);
    PgStackFrame frame = {.is_folded = span && span->twin};
    if (frame.is_folded)
        span = choose_twin(span, function_at(lines, unit, address));
    const PgLineRow *row = span ? pg_line_sequence_find(span->owner, address) : NULL;
    if (row && row->line) {
        frame.source = file_name(unit, row->file);
        frame.line = (int)row->line;
    }
    return frame;
}

const char *pg_source_lines_find_folder(PgSourceLines *lines, uint64_t address)
{
    const Span *unit = unit_at(lines, address);
    Dwarf_Attribute folder;
    return unit ? dwarf_formstring(dwarf_attr(&((Unit *)unit->owner)->die, DW_AT_comp_dir, &folder))
                : NULL;
}

const char *pg_source_lines_find(PgSourceLines *lines, uint64_t address, int *line)
{
    const Span *unit = unit_at(lines, address);
    PgStackFrame frame = unit ? place_in(lines, unit->owner, address) : (PgStackFrame){0};
    *line = frame.line;
    return frame.source;
}

static const char *linked_name(Dwarf_Die *function)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;
    const char *name = NULL;
    for (size_t i = 0; !name && i < G_N_ELEMENTS(names); i++)
        name = dwarf_formstring(dwarf_attr_integrate(function, names[i], &attribute));
    return name;
}

static PgStackFrame call_site(Unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Word line;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0)
        return (PgStackFrame){0};
    return (PgStackFrame){.source = file_name(unit, file), .line = (int)line};
}

static gboolean covers(const Unit *unit, Dwarf_Die *die, uint64_t address)
{
    for (Ranges ranges = {.die = die, .missing_base = unit->missing_base}; next_range(&ranges);)
        if (address >= ranges.start && address < ranges.end)
            return TRUE;
    return FALSE;
}

/* Appends the functions that are inlined at an address of `parent`, innermost first. */
static gboolean find_inlined(const Unit *unit, Dwarf_Die *parent, uint64_t address, int depth,
                             GArray *inlined)
{
    Dwarf_Die child;
    if (depth > MAX_NESTING || dwarf_child(parent, &child) != 0)
        return FALSE;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && covers(unit, &child, address)) {
            find_inlined(unit, &child, address, depth + 1, inlined);
            g_array_append_val(inlined, child);
            return TRUE;
        }
        /* A block need not have ranges of its own. */
        if (tag == DW_TAG_lexical_block && find_inlined(unit, &child, address, depth + 1, inlined))
            return TRUE;
    } while (dwarf_siblingof(&child, &child) == 0);
    return FALSE;
}

gboolean pg_source_lines_find_frames(PgSourceLines *lines, uint64_t address, GArray *frames)
{
    const Span *span = unit_at(lines, address);
    if (!span)
        return FALSE;
    Unit *unit = span->owner;
    PgStackFrame frame = place_in(lines, unit, address);
    gboolean is_folded = frame.is_folded || span->twin;
    const Span *function = function_at(lines, unit, address);
    g_autoptr(GArray) inlined = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    if (function)
        find_inlined(unit, function->owner, address, 0, inlined);
    for (guint i = 0; i < inlined->len; i++) {
        frame.function = linked_name(&g_array_index(inlined, Dwarf_Die, i));
        g_array_append_val(frames, frame);
        frame = call_site(unit, &g_array_index(inlined, Dwarf_Die, i));
    }
    frame.function = function ? linked_name(function->owner) : NULL;
    frame.is_folded = is_folded;
    g_array_append_val(frames, frame);
    return TRUE;
}

static gboolean open_shared_file(PgSourceLines *lines, const char *folder, const char *name,
                                 GBytes *build_id)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(Elf) elf = pg_elf_open_any(path, NULL);
    g_autoptr(GBytes) found_id = elf ? pg_elf_build_id(elf) : NULL;
    if (!found_id || !g_bytes_equal(found_id, build_id))
        return FALSE;
    g_ptr_array_extend_and_steal(lines->unpacked, pg_sections_unpack(elf));
    lines->shared_dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    lines->shared_elf = g_steal_pointer(&elf);
    dwarf_setalt(lines->dwarf, lines->shared_dwarf);
    return TRUE;
}

/*
 * Finds the file that dwz made. The path in .gnu_debugaltlink may be relative, or lead into a
 * sysroot, so each folder above the debug file is tried.
 */
static void find_shared_file(PgSourceLines *lines, const char *path)
{
    const char *name;
    const void *id;
    ssize_t id_bytes = path ? dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &name, &id) : 0;
    if (id_bytes <= 0)
        return;
    g_autoptr(GBytes) build_id = g_bytes_new(id, id_bytes);
    g_autofree char *by_id = pg_build_id_path(build_id, ".debug");
    g_autofree char *folder = g_strdup(path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        slash[1] = '\0';
        if (open_shared_file(lines, folder, name, build_id) ||
            open_shared_file(lines, folder, by_id, build_id))
            return;
        slash[0] = '\0';
    }
}

PgSourceLines *pg_source_lines_open(Elf *elf, const char *path, PgBinary *binary)
{
    /* libdw would also take a file that has only .debug_frame. */
    if (!pg_elf_section_data(elf, ".debug_info") && !pg_elf_section_data(elf, ".zdebug_info"))
        return NULL;
    PgSourceLines *lines = g_new0(PgSourceLines, 1);
    lines->elf = elf;
    lines->binary = binary;
    lines->unpacked = pg_sections_unpack(elf);
    lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    lines->split_units = pg_split_units_new(elf, path);
    lines->code_spans = spans_new();
    lines->units = g_ptr_array_new_with_free_func(free_unit);
    if (lines->dwarf)
        find_shared_file(lines, path);
    return lines;
}

void pg_source_lines_free(PgSourceLines *lines)
{
    g_clear_pointer(&lines->unit_spans, g_tree_unref);
    g_ptr_array_unref(lines->units);
    g_tree_unref(lines->code_spans);
    pg_split_units_free(lines->split_units);
    dwarf_end(lines->dwarf);
    dwarf_end(lines->shared_dwarf);
    elf_end(lines->shared_elf);
    g_ptr_array_unref(lines->unpacked);
    g_free(lines);
}
