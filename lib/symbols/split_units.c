#include "lib/symbols/split_units.h"

#include <dwarf.h>
#include <string.h>

#include "lib/symbols/packed_sections.h"

/* The sections that a unit's functions need. */
typedef enum {
    INFO,
    ABBREVIATIONS,
    STRING_OFFSETS,
    RANGE_LISTS,
    STRINGS,
    ADDRESSES, /* ADDRESSES and RANGES lie in the binary, not in the split file. */
    RANGES,
    PART_COUNT
} Part;

static const struct {
    const char *name;
    /* This is the section's number in a package's index, which lists each unit's share of it. */
    uint32_t column;
} parts[PART_COUNT] = {
    {".debug_info.dwo", 1},     {".debug_abbrev.dwo", 3}, {".debug_str_offsets.dwo", 6},
    {".debug_rnglists.dwo", 8}, {".debug_str.dwo", 0},    {".debug_addr.dwo", 0},
    {".debug_ranges.dwo", 0},
};

typedef struct {
    Elf *elf;
    GPtrArray *unpacked;
} SplitFile;

/*
 * libdw reads only ELF files, so this is a made-up ELF file that holds a single unit. The data of
 * its sections lies elsewhere.
 */
typedef struct {
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2 + PART_COUNT];
        char names[256];
    } content;
    Elf *elf;
    Dwarf *dwarf;
} UnitFile;

struct PgSplitUnits {
    Elf *elf;
    char *path;
    GHashTable *files; /* SplitFile, by path */
    GPtrArray *unit_files;
};

static void free_split_file(void *data)
{
    SplitFile *file = data;
    elf_end(file->elf);
    g_ptr_array_unref(file->unpacked);
    g_free(file);
}

static void free_unit_file(void *data)
{
    UnitFile *file = data;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    g_free(file);
}

PgSplitUnits *pg_split_units_new(Elf *elf, const char *path)
{
    PgSplitUnits *units = g_new(PgSplitUnits, 1);
    *units = (PgSplitUnits){elf, g_strdup(path),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_split_file),
                            g_ptr_array_new_with_free_func(free_unit_file)};
    return units;
}

void pg_split_units_free(PgSplitUnits *units)
{
    g_ptr_array_unref(units->unit_files);
    g_hash_table_unref(units->files);
    g_free(units->path);
    g_free(units);
}

static Elf *open_split_file(PgSplitUnits *units, const char *path)
{
    SplitFile *file = g_hash_table_lookup(units->files, path);
    if (!file) {
        file = g_new(SplitFile, 1);
        file->elf = pg_elf_open_any(path, NULL);
        file->unpacked = pg_sections_unpack(file->elf);
        g_hash_table_insert(units->files, g_strdup(path), file);
    }
    return file->elf;
}

/* Narrows the sections to a unit's shares, by the package's index (DWARF 5, section 7.3.5.3). */
static gboolean take_shares(PgCursor index, uint64_t id, PgCursor sections[PART_COUNT])
{
    uint64_t version = pg_cursor_element(index, 0, 4);
    uint64_t column_count = pg_cursor_element(index, 1, 4);
    uint64_t unit_count = pg_cursor_element(index, 2, 4);
    uint64_t slot_count = pg_cursor_element(index, 3, 4);
    PgCursor ids = pg_cursor_after(index, 16);
    PgCursor rows = pg_cursor_after(ids, 8 * slot_count);
    PgCursor columns = pg_cursor_after(rows, 4 * slot_count);
    if (column_count > columns.left_bytes)
        return FALSE;
    uint64_t row = 0;
    for (uint64_t slot = 0; slot < slot_count && !row && !rows.failed; slot++)
        if (pg_cursor_element(ids, slot, 8) == id)
            row = pg_cursor_element(rows, slot, 4);

    for (uint64_t column = 0; row && column < column_count; column++) {
        uint64_t offset = pg_cursor_element(columns, row * column_count + column, 4);
        uint64_t size = pg_cursor_element(columns, (unit_count + row) * column_count + column, 4);
        /* Before version 5, the column number that now means range lists meant macros. */
        for (Part part = 0; part <= (version == 5 ? RANGE_LISTS : STRING_OFFSETS); part++) {
            if (parts[part].column == pg_cursor_element(columns, column, 4)) {
                sections[part] = pg_cursor_after(sections[part], offset);
                sections[part].left_bytes = MIN(sections[part].left_bytes, size);
            }
        }
    }
    return row != 0;
}

static UnitFile *make_unit_file(const PgCursor sections[PART_COUNT])
{
    UnitFile *file = g_new0(UnitFile, 1);
    file->content.header =
        (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, 1},
                     .e_shoff = sizeof(Elf64_Ehdr),
                     .e_shentsize = sizeof(Elf64_Shdr),
                     .e_shnum = G_N_ELEMENTS(file->content.sections),
                     .e_shstrndx = 1};
    char *names = file->content.names;
    file->content.sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                             .sh_offset = names - (char *)&file->content,
                                             .sh_size = sizeof file->content.names};
    char *name = names + 1;
    for (Part part = 0; part < PART_COUNT; part++) {
        file->content.sections[2 + part] =
            (Elf64_Shdr){.sh_name = name - names, .sh_type = SHT_PROGBITS, .sh_size = 1};
        name = g_stpcpy(name, parts[part].name) + 1;
    }
    file->elf = elf_memory((char *)&file->content, sizeof file->content);
    for (Part part = 0; part < PART_COUNT; part++) {
        /* The version of libdw decides whether it calls elf_getdata() or elf_rawdata(). */
        Elf_Scn *section = elf_getscn(file->elf, 2 + part);
        Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
        for (size_t i = 0; i < G_N_ELEMENTS(views) && views[i]; i++) {
            views[i]->d_buf = (void *)sections[part].at;
            views[i]->d_size = sections[part].left_bytes;
        }
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file;
}

static Dwarf_Attribute *either(Dwarf_Die *die, unsigned name, unsigned older_name,
                               Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, name, attribute) ?: dwarf_attr(die, older_name, attribute);
}

static PgCursor share_of_binary(const PgSplitUnits *units, const char *section,
                                Dwarf_Attribute *base)
{
    Dwarf_Word offset = 0;
    dwarf_formudata(base, &offset);
    return pg_cursor_after(pg_elf_section_bytes(units->elf, section), offset);
}

static gboolean find_in(PgSplitUnits *units, const char *path, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    Elf *elf = open_split_file(units, path);
    uint64_t id;
    if (!elf || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
        return FALSE;
    PgCursor sections[PART_COUNT];
    for (Part part = 0; part <= STRINGS; part++)
        sections[part] = pg_elf_section_bytes(elf, parts[part].name);
    PgCursor index = pg_elf_section_bytes(elf, ".debug_cu_index");
    if (!index.failed && !take_shares(index, id, sections))
        return FALSE;
    Dwarf_Attribute base;
    sections[ADDRESSES] = share_of_binary(
        units, ".debug_addr", either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &base));
    sections[RANGES] =
        share_of_binary(units, ".debug_ranges", dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &base));

    UnitFile *file = make_unit_file(sections);
    g_ptr_array_add(units->unit_files, file);
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(file->dwarf, unit, &unit, NULL, NULL, root, NULL) == 0;) {
        uint64_t found_id;
        if (dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &found_id, NULL, NULL) == 0 &&
            found_id == id)
            return TRUE;
    }
    return FALSE;
}

gboolean pg_split_units_find(PgSplitUnits *units, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
    if (!name || !units->path)
        return FALSE;
    g_autofree char *folder = g_path_get_dirname(units->path);
    g_autofree char *last_name = g_path_get_basename(name);
    g_autofree char *binary = g_strndup(
        units->path,
        strlen(units->path) - (g_str_has_suffix(units->path, ".debug") ? strlen(".debug") : 0));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strconcat(units->path, ".dwp", NULL));
    g_ptr_array_add(paths, g_strconcat(binary, ".dwp", NULL));
    g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_add(paths, g_build_filename(folder, last_name, NULL));
    for (guint i = 0; i < paths->len; i++)
        if (find_in(units, paths->pdata[i], skeleton, root))
            return TRUE;
    return FALSE;
}
