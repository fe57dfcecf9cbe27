#include "symbols/namer.h"

#include <string.h>
#include <sys/stat.h>

#define OPEN_BINARY_BYTES (128u << 10) /* libelf's tables, and the pages around the headers */

typedef struct {
    PgBinary *binary; /* NULL if the file is none, or is closed */
    gboolean is_closed;
    gboolean has_symbols;
} Slot;

struct PgNamer {
    PgNamerSink sink;
    gboolean read_binaries;
    GPtrArray *files; /* PgFile, by id - 1 */
    GArray *slots;    /* Slot, likewise */
    uint64_t read_bytes;
    GHashTable *newest; /* PgFile, by device, inode and path */
};

static guint hash_file(const void *key)
{
    const PgFile *file = key;
    return g_str_hash(file->path) ^ (guint)file->inode;
}

static gboolean is_same_file(const void *left, const void *right)
{
    const PgFile *a = left;
    const PgFile *b = right;
    return a->device == b->device && a->inode == b->inode && strcmp(a->path, b->path) == 0;
}

static void clear_slot(void *slot)
{
    g_clear_pointer(&((Slot *)slot)->binary, pg_binary_free);
}

static Slot *slot_of(const PgNamer *namer, const PgFile *file)
{
    return &g_array_index(namer->slots, Slot, file->id - 1);
}

static Slot open_slot(PgNamer *namer, const char *opener)
{
    Slot slot = {.binary = pg_binary_open(opener)};
    namer->read_bytes += slot.binary ? OPEN_BINARY_BYTES : 0;
    return slot;
}

PgNamer *pg_namer_new(const PgNamerSink *sink, gboolean read_binaries)
{
    PgNamer *namer = g_new0(PgNamer, 1);
    namer->sink = *sink;
    namer->read_binaries = read_binaries;
    namer->files = g_ptr_array_new_with_free_func((GDestroyNotify)pg_file_free);
    namer->slots = g_array_new(FALSE, FALSE, sizeof(Slot));
    g_array_set_clear_func(namer->slots, clear_slot);
    namer->newest = g_hash_table_new(hash_file, is_same_file);
    return namer;
}

void pg_namer_free(PgNamer *namer)
{
    g_hash_table_unref(namer->newest);
    g_array_unref(namer->slots);
    g_ptr_array_unref(namer->files);
    g_free(namer);
}

/* A data file that is written between two mappings is still one file; a binary is a new build. */
static gboolean is_rebuilt(const PgNamer *namer, const PgFile *file, const struct stat *status)
{
    const Slot *slot = slot_of(namer, file);
    return (file->size_bytes == 0 || slot->binary || slot->is_closed) &&
           (file->size_bytes != (uint64_t)status->st_size ||
            file->modified_ns != pg_timespec_ns(status->st_mtim));
}

const PgFile *pg_namer_file(PgNamer *namer, const char *path, uint64_t device, uint64_t inode,
                            const char *opener)
{
    struct stat status;
    gboolean reachable = opener && stat(opener, &status) == 0;
    PgFile key = {.path = (char *)path, .device = device, .inode = inode};
    PgFile *file = g_hash_table_lookup(namer->newest, &key);
    if (file && (!reachable || !is_rebuilt(namer, file, &status))) {
        if (reachable && slot_of(namer, file)->is_closed) {
            Slot slot = open_slot(namer, opener);
            slot.is_closed = !slot.binary;
            *slot_of(namer, file) = slot;
        }
        if (reachable && (uint64_t)status.st_size > file->size_bytes) {
            file->size_bytes = status.st_size;
            namer->sink.file(file, namer->sink.data);
        }
        return file;
    }

    file = pg_file_new(namer->files->len + 1, path);
    file->device = device;
    file->inode = inode;
    if (reachable) {
        file->size_bytes = status.st_size;
        file->modified_ns = pg_timespec_ns(status.st_mtim);
    }
    Slot slot = reachable && namer->read_binaries ? open_slot(namer, opener) : (Slot){0};
    if (slot.binary)
        pg_binary_describe(slot.binary, file);
    g_ptr_array_add(namer->files, file);
    g_array_append_val(namer->slots, slot);
    g_hash_table_add(namer->newest, file);
    namer->sink.file(file, namer->sink.data);
    return file;
}

PgFile *pg_namer_new_file(PgNamer *namer, const char *path)
{
    PgFile *file = pg_file_new(namer->files->len + 1, path);
    g_ptr_array_add(namer->files, file);
    g_array_append_vals(namer->slots, &(Slot){0}, 1);
    namer->sink.file(file, namer->sink.data);
    return file;
}

PgBinary *pg_namer_binary(const PgNamer *namer, const PgFile *file)
{
    return slot_of(namer, file)->binary;
}

uint64_t pg_namer_read_bytes(const PgNamer *namer)
{
    return namer->read_bytes;
}

void pg_namer_close_others(PgNamer *namer, GHashTable *kept)
{
    for (guint i = 0; i < namer->files->len; i++) {
        Slot *slot = &g_array_index(namer->slots, Slot, i);
        if (slot->binary && !g_hash_table_contains(kept, g_ptr_array_index(namer->files, i))) {
            clear_slot(slot);
            *slot = (Slot){.is_closed = TRUE};
        }
    }
}

/* Each symbol is in memory twice: as the file has it, and as we do. */
static void load_symbols(PgNamer *namer, Slot *slot)
{
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++) {
        const GArray *symbols = pg_binary_symbols(slot->binary, kind);
        for (guint i = 0; i < symbols->len; i++)
            namer->read_bytes +=
                2 * (sizeof(PgSymbol) + strlen(g_array_index(symbols, PgSymbol, i).name));
    }
    slot->has_symbols = TRUE;
}

void pg_namer_mention(PgNamer *namer, const PgMapping *mapping, PgSymbolKind kind, uint64_t address)
{
    if (!mapping || !mapping->image || pg_mapping_find_symbol(mapping, kind, address))
        return;
    PgFile *file = g_ptr_array_index(namer->files, mapping->image->id - 1);
    Slot *slot = slot_of(namer, file);
    if (!slot->binary)
        return;
    if (!slot->has_symbols)
        load_symbols(namer, slot);
    const PgSymbol *symbol = pg_binary_find_symbol(slot->binary, kind, address - mapping->bias);
    if (symbol) {
        pg_file_add_symbol(file, kind, symbol);
        namer->sink.symbol(file, kind, symbol, namer->sink.data);
    }
}
