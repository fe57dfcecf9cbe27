#include "lib/symbols/file.h"

#include <string.h>

#include "lib/base/compare.h"

PgFile *pg_file_new(uint32_t id, const char *path)
{
    PgFile *file = g_new0(PgFile, 1);
    file->id = id;
    file->path = g_strdup(path);
    file->segments = g_array_new(FALSE, FALSE, sizeof(Elf64_Phdr));
    return file;
}

void pg_file_free(PgFile *file)
{
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++)
        g_clear_pointer(&file->symbols[kind], g_tree_unref);
    g_array_unref(file->segments);
    g_bytes_unref(file->build_id);
    g_free(file->path);
    g_free(file);
}

int pg_symbols_compare(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const PgSymbol *a = left;
    const PgSymbol *b = right;
    return PG_COMPARE(a->address, b->address);
}

void pg_file_add_symbol(PgFile *file, PgSymbolKind kind, const PgSymbol *symbol)
{
    if (!file->symbols[kind])
        file->symbols[kind] = g_tree_new_full(pg_symbols_compare, NULL, g_free, NULL);
    if (g_tree_lookup(file->symbols[kind], symbol))
        return;
    size_t name_bytes = strlen(symbol->name) + 1;
    PgSymbol *copy = g_malloc(sizeof *copy + name_bytes);
    *copy = *symbol;
    copy->name = memcpy(copy + 1, symbol->name, name_bytes);
    g_tree_insert(file->symbols[kind], copy, copy);
}

int pg_symbol_direction(const void *symbol, const void *address)
{
    const PgSymbol *range = symbol;
    uint64_t value = *(const uint64_t *)address;
    return value < range->address ? -1 : value - range->address >= range->size_bytes;
}

const PgSymbol *pg_file_find_symbol(const PgFile *file, PgSymbolKind kind, uint64_t address)
{
    GTree *symbols = file->symbols[kind];
    return symbols ? g_tree_search(symbols, pg_symbol_direction, &address) : NULL;
}

static int direction_of_range(const void *symbol, const void *range)
{
    const PgSymbol *a = symbol;
    const PgSymbol *b = range;
    return b->address + b->size_bytes <= a->address ? -1 : b->address >= a->address + a->size_bytes;
}

const PgSymbol *pg_symbols_find_overlap(GTree *symbols, const PgSymbol *range)
{
    return symbols ? g_tree_search(symbols, direction_of_range, range) : NULL;
}

gboolean pg_path_names_library(const char *path)
{
    const char *name = strrchr(path, '/') ?: path;
    return g_str_has_suffix(name, ".so") || strstr(name, ".so.");
}

gboolean pg_path_names_memory(const char *path)
{
    return g_str_has_suffix(path, " (deleted)") || g_str_has_prefix(path, "/memfd:") ||
           g_str_has_prefix(path, "/SYSV") || g_str_has_prefix(path, "/anon_hugepage");
}
