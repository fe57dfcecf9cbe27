#include "lib/symbols/namer.h"

#include <string.h>

#include "lib/base/compare.h"

/* An open binary costs about this much, for libelf's tables and the pages around its headers. */
#define OPEN_BINARY_BYTES (128u << 10)
/* What libdw keeps for the rules that it has found is not known, and is taken to be this much. */
#define UNWINDING_BYTES (64u << 10)
/* Reading symbols takes long, so those that were freed are not read again within this time. */
#define REREAD_PAUSE_US (2 * G_TIME_SPAN_SECOND)
#define FILE_CLOCK_STEP_NS UINT64_C(20000000)

typedef struct {
    PgBinary *binary; /* It is NULL if the file is no binary, or has been closed. */
    gboolean is_closed;
    gboolean has_symbols;
    uint64_t symbol_bytes;
    uint64_t used_turn;  /* This is the namer's `turn` when the binary was last used, or 0. */
    int64_t readable_us; /* Its symbols are not to be read before this time. */
    uint64_t changed_ns; /* This is the binary's ctime, which no program can set. */
    gboolean is_settled; /* `changed_ns` is so old that any further change gets a new ctime. */
} Slot;

struct PgNamer {
    PgNamerSink sink;
    gboolean read_binaries;
    uint64_t symbol_limit_bytes; /* It is 0 if there is no limit. */
    uint64_t turn;               /* This counts the calls of pg_namer_shed(), from 1. */
    GArray *free_ids;            /* uint32_t */
    GPtrArray *files;            /* PgFile, by id - 1; NULL for an id that is free */
    GArray *slots;               /* Slot, by the file's id - 1 */
    uint64_t read_bytes;
    GHashTable *newest; /* PgFile, by device, inode and path */
    gboolean is_vdso_known;
    PgBinary *vdso_binary; /* The binary waits here until the vDSO is first needed. */
    const PgFile *vdso;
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

static void free_file(void *file)
{
    if (file)
        pg_file_free(file);
}

static void clear_slot(void *slot)
{
    g_clear_pointer(&((Slot *)slot)->binary, pg_binary_free);
}

static Slot *slot_of(const PgNamer *namer, const PgFile *file)
{
    return &g_array_index(namer->slots, Slot, file->id - 1);
}

static void note_change_time(Slot *slot, const struct stat *status)
{
    slot->changed_ns = pg_timespec_ns(status->st_ctim);
    slot->is_settled = slot->changed_ns + FILE_CLOCK_STEP_NS < (uint64_t)g_get_real_time() * 1000;
}

static Slot open_slot(PgNamer *namer, const char *opener, const struct stat *status)
{
    Slot slot = {.binary = pg_binary_open(opener), .used_turn = namer->turn};
    note_change_time(&slot, status);
    namer->read_bytes += slot.binary ? OPEN_BINARY_BYTES : 0;
    return slot;
}

PgNamer *pg_namer_new(const PgNamerSink *sink, gboolean read_binaries)
{
    PgNamer *namer = g_new0(PgNamer, 1);
    namer->sink = *sink;
    namer->read_binaries = read_binaries;
    namer->files = g_ptr_array_new_with_free_func(free_file);
    namer->free_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    namer->turn = 1;
    namer->slots = g_array_new(FALSE, FALSE, sizeof(Slot));
    g_array_set_clear_func(namer->slots, clear_slot);
    namer->newest = g_hash_table_new(hash_file, is_same_file);
    return namer;
}

void pg_namer_free(PgNamer *namer)
{
    g_clear_pointer(&namer->vdso_binary, pg_binary_free);
    g_hash_table_unref(namer->newest);
    g_array_unref(namer->slots);
    g_array_unref(namer->free_ids);
    g_ptr_array_unref(namer->files);
    g_free(namer);
}

/*
 * A data file that is written between two mappings is still the same file. A binary that is written
 * between them is a new build.
 */
static gboolean is_rebuilt(const PgNamer *namer, const PgFile *file, const char *opener,
                           const struct stat *status)
{
    Slot *slot = slot_of(namer, file);
    gboolean is_binary = slot->binary || slot->is_closed;
    if (file->size_bytes != (uint64_t)status->st_size ||
        file->modified_ns != pg_timespec_ns(status->st_mtim))
        return is_binary || file->size_bytes == 0;
    gboolean has_changed = slot->changed_ns != pg_timespec_ns(status->st_ctim);
    if (!is_binary || (!has_changed && slot->is_settled))
        return FALSE;

    /* Two builds can have one size and one time, as reproducible ones and `cp -p` do. */
    if (!file->build_id)
        return has_changed;
    g_autoptr(PgBinary) binary = pg_binary_open(opener);
    if (!binary || !pg_binary_is_recorded(binary, file))
        return TRUE;
    note_change_time(slot, status);
    return FALSE;
}

static uint32_t take_id(PgNamer *namer)
{
    GArray *ids = namer->free_ids;
    if (!ids->len) {
        g_ptr_array_add(namer->files, NULL);
        return g_array_append_vals(namer->slots, &(Slot){0}, 1)->len;
    }
    uint32_t id = g_array_index(ids, uint32_t, ids->len - 1);
    g_array_set_size(ids, ids->len - 1);
    return id;
}

static PgFile *add_file(PgNamer *namer, const PgFile *facts, Slot slot)
{
    PgFile *file = pg_file_new(take_id(namer), facts->path);
    file->device = facts->device;
    file->inode = facts->inode;
    file->size_bytes = facts->size_bytes;
    file->modified_ns = facts->modified_ns;
    if (slot.binary)
        pg_binary_describe(slot.binary, file);
    else if (facts->build_id)
        file->build_id = g_bytes_ref(facts->build_id);
    namer->files->pdata[file->id - 1] = file;
    *slot_of(namer, file) = slot;
    namer->sink.file(file, namer->sink.data);
    return file;
}

const PgFile *pg_namer_file(PgNamer *namer, const char *path, uint64_t device, uint64_t inode,
                            const char *opener)
{
    struct stat status;
    gboolean reachable = opener && stat(opener, &status) == 0;
    PgFile key = {.path = (char *)path, .device = device, .inode = inode};
    PgFile *file = g_hash_table_lookup(namer->newest, &key);
    if (file && (!reachable || !is_rebuilt(namer, file, opener, &status))) {
        if (reachable && slot_of(namer, file)->is_closed) {
            Slot slot = open_slot(namer, opener, &status);
            slot.is_closed = !slot.binary;
            *slot_of(namer, file) = slot;
        }
        if (reachable && (uint64_t)status.st_size > file->size_bytes) {
            file->size_bytes = status.st_size;
            namer->sink.file(file, namer->sink.data);
        }
        return file;
    }

    if (reachable) {
        key.size_bytes = status.st_size;
        key.modified_ns = pg_timespec_ns(status.st_mtim);
    }
    file =
        add_file(namer, &key,
                 reachable && namer->read_binaries ? open_slot(namer, opener, &status) : (Slot){0});
    g_hash_table_add(namer->newest, file);
    return file;
}

const PgFile *pg_namer_copied_file(PgNamer *namer, const char *path, uint64_t device,
                                   uint64_t inode, const char *opener, const struct stat *status,
                                   GBytes *content)
{
    PgFile key = {.path = (char *)path,
                  .device = device,
                  .inode = inode,
                  .size_bytes = status->st_size,
                  .modified_ns = pg_timespec_ns(status->st_mtim)};
    PgFile *file = g_hash_table_lookup(namer->newest, &key);
    Slot *known = file ? slot_of(namer, file) : NULL;
    if (known && known->binary && pg_binary_has_content(known->binary, content))
        return file;
    Slot slot = {.binary = pg_binary_new(content, opener)};
    note_change_time(&slot, status);
    namer->read_bytes += g_bytes_get_size(content);
    if (known && slot.binary && file->build_id && pg_binary_is_recorded(slot.binary, file)) {
        clear_slot(known);
        *known = slot;
        return file;
    }
    file = add_file(namer, &key, slot);
    g_hash_table_add(namer->newest, file);
    return file;
}

void pg_namer_forget(PgNamer *namer, const char *path, uint64_t device, uint64_t inode)
{
    PgFile key = {.path = (char *)path, .device = device, .inode = inode};
    const PgFile *file = g_hash_table_lookup(namer->newest, &key);
    if (file && file->segments->len)
        g_hash_table_remove(namer->newest, file);
}

const PgFile *pg_namer_adopt(PgNamer *namer, const PgFile *facts, PgBinary *binary)
{
    return add_file(namer, facts, (Slot){.binary = binary});
}

void pg_namer_set_vdso(PgNamer *namer, PgBinary *binary)
{
    namer->vdso_binary = binary;
    namer->is_vdso_known = TRUE;
}

const PgFile *pg_namer_vdso(PgNamer *namer)
{
    if (!namer->is_vdso_known)
        pg_namer_set_vdso(namer, pg_binary_open_vdso());
    if (namer->vdso_binary)
        namer->vdso = pg_namer_adopt(namer, &(PgFile){.path = (char *)"[vdso]"},
                                     g_steal_pointer(&namer->vdso_binary));
    return namer->vdso;
}

gboolean pg_namer_reads_binaries(const PgNamer *namer)
{
    return namer->read_binaries;
}

PgBinary *pg_namer_binary(const PgNamer *namer, const PgFile *file)
{
    slot_of(namer, file)->used_turn = namer->turn;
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
        const PgFile *file = g_ptr_array_index(namer->files, i);
        if (slot->binary && file != namer->vdso && !g_hash_table_contains(kept, file)) {
            clear_slot(slot);
            *slot = (Slot){.is_closed = TRUE, .changed_ns = slot->changed_ns};
        }
    }
}

void pg_namer_drop_others(PgNamer *namer, GHashTable *kept,
                          void (*hear)(const PgFile *file, void *data), void *data)
{
    for (guint i = 0; i < namer->files->len; i++) {
        PgFile *file = g_ptr_array_index(namer->files, i);
        if (!file || file == namer->vdso || g_hash_table_contains(kept, file))
            continue;
        hear(file, data);
        if (g_hash_table_lookup(namer->newest, file) == file)
            g_hash_table_remove(namer->newest, file);
        clear_slot(slot_of(namer, file));
        g_array_append_val(namer->free_ids, file->id);
        pg_file_free(g_steal_pointer(&namer->files->pdata[i]));
    }
}

void pg_namer_limit_symbols(PgNamer *namer, uint64_t limit_bytes)
{
    namer->symbol_limit_bytes = limit_bytes;
}

static int compare_uses(const void *left, const void *right)
{
    return PG_COMPARE((*(Slot *const *)right)->used_turn, (*(Slot *const *)left)->used_turn);
}

void pg_namer_shed(PgNamer *namer, uint64_t limit_bytes)
{
    g_autoptr(GPtrArray) used = g_ptr_array_new();
    for (guint i = 0; i < namer->slots->len; i++) {
        Slot *slot = &g_array_index(namer->slots, Slot, i);
        if (slot->binary && slot->used_turn)
            g_ptr_array_add(used, slot);
    }
    g_ptr_array_sort(used, compare_uses);
    uint64_t kept_bytes = 0;
    for (guint i = 0; i < used->len; i++) {
        Slot *slot = used->pdata[i];
        if (slot->used_turn == namer->turn)
            pg_binary_shed_pages(slot->binary);
        uint64_t size_bytes = slot->symbol_bytes + UNWINDING_BYTES;
        if (kept_bytes + size_bytes <= limit_bytes) {
            kept_bytes += size_bytes;
            continue;
        }
        pg_binary_shed_tables(slot->binary);
        if (slot->has_symbols)
            slot->readable_us = g_get_monotonic_time() + REREAD_PAUSE_US;
        slot->has_symbols = FALSE;
        slot->symbol_bytes = slot->used_turn = 0;
    }
    namer->turn++;
}

/* Returns FALSE if the binary's symbols are not to be had now. */
static gboolean load_symbols(PgNamer *namer, Slot *slot)
{
    if (slot->readable_us > g_get_monotonic_time())
        return FALSE;
    if (namer->symbol_limit_bytes &&
        pg_binary_symbol_bytes(slot->binary) > namer->symbol_limit_bytes) {
        slot->readable_us = INT64_MAX;
        return FALSE;
    }
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++) {
        const GArray *symbols = pg_binary_symbols(slot->binary, kind);
        for (guint i = 0; i < symbols->len; i++)
            slot->symbol_bytes +=
                sizeof(PgSymbol) + strlen(g_array_index(symbols, PgSymbol, i).name);
    }
    /* Each symbol is counted twice, because both the mapped file and our own array hold it. */
    namer->read_bytes += 2 * slot->symbol_bytes;
    return slot->has_symbols = TRUE;
}

void pg_namer_add_symbol(PgNamer *namer, const PgFile *file, PgSymbolKind kind,
                         const PgSymbol *symbol)
{
    pg_file_add_symbol(g_ptr_array_index(namer->files, file->id - 1), kind, symbol);
    namer->sink.symbol(file, kind, symbol, namer->sink.data);
}

void pg_namer_mention(PgNamer *namer, const PgMapping *mapping, PgSymbolKind kind, uint64_t address)
{
    if (!mapping || !mapping->image || pg_mapping_find_symbol(mapping, kind, address))
        return;
    Slot *slot = slot_of(namer, mapping->image);
    slot->used_turn = namer->turn;
    if (!slot->binary || (!slot->has_symbols && !load_symbols(namer, slot)))
        return;
    const PgSymbol *symbol = pg_binary_find_symbol(slot->binary, kind, address - mapping->bias);
    if (symbol)
        pg_namer_add_symbol(namer, mapping->image, kind, symbol);
}
