#include "lib/model/makers.h"

#define MAKER_COST_BYTES 80
#define RECENT_COUNT 256

typedef struct {
    PgMaker maker;
    uint32_t code_generation; /* The same addresses may be other code after dlclose(). */
    uint32_t id;
} Entry;

struct PgMakers {
    GPtrArray *entries; /* Entry, by id less PG_FIRST_MAKER */
    GHashTable *set;
    const Entry *recent[RECENT_COUNT];
};

static guint hash_entry(const void *key)
{
    const PgMaker *maker = key;
    return (((uint64_t)maker->space << 32 | maker->stack) ^ maker->ip << 8) *
               UINT64_C(0x9e3779b97f4a7c15) >>
           32;
}

static gboolean is_same_entry(const void *left, const void *right)
{
    const Entry *a = left;
    const Entry *b = right;
    return a->maker.stack == b->maker.stack && a->maker.ip == b->maker.ip &&
           a->maker.space == b->maker.space && a->code_generation == b->code_generation;
}

PgMakers *pg_makers_new(void)
{
    PgMakers *makers = g_atomic_rc_box_new0(PgMakers);
    makers->entries = g_ptr_array_new_with_free_func(g_free);
    makers->set = g_hash_table_new(hash_entry, is_same_entry);
    return makers;
}

PgMakers *pg_makers_ref(PgMakers *makers)
{
    return g_atomic_rc_box_acquire(makers);
}

static void clear_makers(void *data)
{
    PgMakers *makers = data;
    g_hash_table_unref(makers->set);
    g_ptr_array_unref(makers->entries);
}

void pg_makers_unref(PgMakers *makers)
{
    g_atomic_rc_box_release_full(makers, clear_makers);
}

uint32_t pg_model_maker_count(const PgModel *model)
{
    return model->makers->entries->len + PG_FIRST_MAKER;
}

const PgMaker *pg_model_maker(const PgModel *model, uint32_t id)
{
    return id >= PG_FIRST_MAKER && id < pg_model_maker_count(model)
               ? model->makers->entries->pdata[id - PG_FIRST_MAKER]
               : NULL;
}

const PgMapping *pg_maker_mapping(const PgModel *model, const PgMaker *maker, uint64_t address)
{
    const PgProcess *process = pg_model_process(model, maker->space);
    if (!process)
        return NULL;
    const PgMapping *mapping = pg_process_mapping(process, address);
    if (mapping && mapping->index < maker->mapping_count)
        return mapping;
    uint32_t count = MIN(maker->mapping_count, pg_address_space_mapping_count(process->mappings));
    while (count-- > 0) {
        mapping = pg_address_space_mapping(process->mappings, count);
        if (address - mapping->start < mapping->size_bytes)
            return mapping;
    }
    return NULL;
}

/* Returns the new entry, or NULL if there are too many. */
static Entry *add(PgModel *model, Entry entry)
{
    entry.id = pg_model_maker_count(model);
    if (entry.id == PG_MAKER_LIMIT)
        return NULL;
    Entry *copy = g_memdup2(&entry, sizeof entry);
    g_ptr_array_add(model->makers->entries, copy);
    model->used_bytes += MAKER_COST_BYTES;
    return copy;
}

uint32_t pg_makers_find(PgModel *model, const PgProcess *process, uint32_t stack, uint64_t ip)
{
    if (!stack && !ip)
        return PG_UNKNOWN_MAKER;
    PgMakers *makers = model->makers;
    Entry key = {{process->space, stack, stack ? 0 : ip, 0}, process->code_generation, 0};
    const Entry **recent = &makers->recent[hash_entry(&key) % RECENT_COUNT];
    if (*recent && is_same_entry(*recent, &key))
        return (*recent)->id;
    Entry *entry = g_hash_table_lookup(makers->set, &key);
    if (!entry) {
        key.maker.mapping_count = pg_address_space_mapping_count(process->mappings);
        if (!(entry = add(model, key)))
            return PG_UNKNOWN_MAKER;
        g_hash_table_add(makers->set, entry);
    }
    *recent = entry;
    return entry->id;
}

void pg_makers_restore(PgModel *model, const PgMaker *maker)
{
    add(model, (Entry){.maker = *maker});
}
