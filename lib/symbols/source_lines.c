/* What a binary's DWARF says of a code address. */
#include "symbols/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_NESTING 256

/* Clang writes no .debug_aranges unless asked, and libdw's own search needs them. */
static gboolean find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit_die)
{
    if (dwarf_addrdie(dwarf, address, unit_die))
        return TRUE;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, NULL, unit_die, NULL) == 0;)
        if (dwarf_haspc(unit_die, address) > 0)
            return TRUE;
    return FALSE;
}

static const char *line_in(Dwarf_Die *unit, uint64_t address, int *line)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    return row && dwarf_lineno(row, line) == 0 && *line ? dwarf_linesrc(row, NULL, NULL) : NULL;
}

const char *pg_binary_find_line(PgBinary *binary, uint64_t address, int *line)
{
    Dwarf *dwarf = pg_binary_dwarf(binary);
    Dwarf_Die unit;
    return dwarf && find_unit(dwarf, address, &unit) ? line_in(&unit, address, line) : NULL;
}

static const char *linked_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute))
               ?: dwarf_diename(function);
}

static PgSourceFrame call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Word line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (PgSourceFrame){0};
    return (PgSourceFrame){.source = dwarf_filesrc(files, file, NULL, NULL), .line = (int)line};
}

/* dwarf_getscopes() looks neither into namespaces, nor past the innermost inlined function. */
static gboolean find_functions(Dwarf_Die *parent, uint64_t address, int depth, GArray *functions)
{
    Dwarf_Die child;
    if (depth > MAX_NESTING || dwarf_child(parent, &child) != 0)
        return FALSE;
    do {
        int tag = dwarf_tag(&child);
        gboolean is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) > 0) {
            find_functions(&child, address, depth + 1, functions);
            if (is_function)
                g_array_append_val(functions, child);
            return TRUE;
        }
        if ((tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
            find_functions(&child, address, depth + 1, functions))
            return TRUE;
    } while (dwarf_siblingof(&child, &child) == 0);
    return FALSE;
}

void pg_binary_find_frames(PgBinary *binary, uint64_t address, GArray *frames)
{
    Dwarf *dwarf = pg_binary_dwarf(binary);
    Dwarf_Die unit;
    if (!dwarf || !find_unit(dwarf, address, &unit))
        return;
    PgSourceFrame frame = {0};
    frame.source = line_in(&unit, address, &frame.line);

    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    find_functions(&unit, address, 0, functions);
    for (guint i = 0; i < functions->len; i++) {
        Dwarf_Die *function = &g_array_index(functions, Dwarf_Die, i);
        frame.function = linked_name(function);
        if (dwarf_tag(function) != DW_TAG_inlined_subroutine)
            break;
        g_array_append_val(frames, frame);
        frame = call_site(&unit, function);
    }
    g_array_append_val(frames, frame);
}
