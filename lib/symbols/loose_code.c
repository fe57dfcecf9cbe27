#include "lib/symbols/loose_code.h"

#include <string.h>

/* A binary's data follows its code, but a copy of the code may have been made in several parts. */
#define MAX_REGIONS_TO_DATA 8

struct PgLooseCode {
    PgNamer *namer;
    PgPerfMapSource source;
    PgPerfMap *map;
    uint64_t read_time_ns;
    const PgFile *file; /* It has the generated names announced so far. The namer owns it. */
};

PgLooseCode *pg_loose_code_new(PgNamer *namer, const PgPerfMapSource *source)
{
    PgLooseCode *code = g_new0(PgLooseCode, 1);
    code->namer = namer;
    code->source = *source;
    return code;
}

void pg_loose_code_free(PgLooseCode *code)
{
    g_clear_pointer(&code->map, pg_perf_map_free);
    g_free(code);
}

const PgFile *pg_loose_code_file(const PgLooseCode *code)
{
    return code->file;
}

static gboolean has_code_at(const PgFile *image, uint64_t linked_address)
{
    for (guint i = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);
        if (segment->p_flags & PF_X && linked_address - segment->p_vaddr < segment->p_filesz)
            return TRUE;
    }
    return FALSE;
}

/*
 * Returns a mapping of a binary that is still loaded above `region`, and whose code belongs at
 * `address`. Returns NULL if there is none.
 */
static const PgMapping *find_original(const PgAddressSpace *space, const PgRegion *region,
                                      uint64_t address)
{
    for (int i = 0; i < MAX_REGIONS_TO_DATA && (region = pg_address_space_next(space, region->end));
         i++) {
        const PgMapping *mapping = region->mapping;
        if (!pg_mapping_may_be_generated(mapping))
            return has_code_at(mapping->image, address - mapping->bias) ? mapping : NULL;
    }
    return NULL;
}

/* A runtime names code before it runs it, so one reading serves all that ran before the reading. */
static const PgSymbol *find_generated(PgLooseCode *code, uint64_t address, uint64_t time_ns)
{
    if (code->read_time_ns <= time_ns) {
        code->read_time_ns = (uint64_t)g_get_monotonic_time() * 1000;
        if (!code->map)
            code->map = pg_perf_map_open(&code->source);
        if (code->map)
            pg_perf_map_update(code->map);
    }
    return code->map ? pg_perf_map_find(code->map, address) : NULL;
}

static gboolean is_same(const PgSymbol *a, const PgSymbol *b)
{
    return a->address == b->address && a->size_bytes == b->size_bytes &&
           strcmp(a->name, b->name) == 0;
}

/* Returns the file that now holds the name of the generated code at `address`, or NULL. */
static const PgFile *name_generated(PgLooseCode *code, uint64_t address, uint64_t time_ns)
{
    const PgSymbol *symbol = find_generated(code, address, time_ns);
    if (!symbol || !*symbol->name)
        return NULL;
    const PgSymbol *known =
        code->file ? pg_symbols_find_overlap(code->file->symbols[PG_SYMBOL_FUNCTION], symbol)
                   : NULL;
    if (known && is_same(known, symbol))
        return code->file;
    /* A file's symbols never change, so code that replaces other code begins a new file. */
    if (!code->file || known)
        code->file =
            pg_namer_adopt(code->namer, &(PgFile){.path = pg_perf_map_path(code->map)}, NULL);
    pg_namer_add_symbol(code->namer, code->file, PG_SYMBOL_FUNCTION, symbol);
    return code->file;
}

const PgMapping *pg_loose_code_place(PgLooseCode *code, PgAddressSpace *space, uint64_t address,
                                     uint64_t time_ns)
{
    const PgRegion *region = pg_address_space_find(space, address);
    if (!region || !pg_mapping_may_be_generated(region->mapping) ||
        !pg_namer_reads_binaries(code->namer))
        return NULL;
    const PgMapping *mapping = region->mapping;
    const PgMapping *original = find_original(space, region, address);
    const PgFile *image = original ? original->image : NULL;
    uint64_t bias = original ? original->bias : 0;
    if (g_strcmp0(mapping->name, "[vdso]") == 0) {
        /* A 32-bit process has a vDSO of its own kind, which this process cannot see. */
        image = address > UINT32_MAX ? pg_namer_vdso(code->namer) : NULL;
        bias = image ? mapping->start : 0;
    } else if (!original) {
        image = name_generated(code, address, time_ns) ?: mapping->image;
    }
    if (image == mapping->image)
        return NULL;
    pg_address_space_set_image(space, address, image, bias);
    return mapping;
}
