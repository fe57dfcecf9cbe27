#include "stream/notes.h"

#include "stream/bytes.h"

#include <sys/mman.h>

#include "stream/bounds.h"

Pagein__Note pg_note_file(const Pagein__File *file, const Elf64_Phdr *segments,
                          size_t segment_count)
{
    Pagein__File *copy = g_malloc(
        sizeof *copy + segment_count * (sizeof(Pagein__Segment) + sizeof(Pagein__Segment *)));
    Pagein__Segment *entries = (Pagein__Segment *)(copy + 1);
    *copy = *file;
    copy->n_segments = segment_count;
    copy->segments = (Pagein__Segment **)(entries + segment_count);
    for (size_t i = 0; i < segment_count; i++) {
        Pagein__Segment *entry = copy->segments[i] = &entries[i];
        pagein__segment__init(entry);
        entry->address = segments[i].p_vaddr;
        entry->offset = segments[i].p_offset;
        entry->file_size = segments[i].p_filesz;
        entry->memory_size = segments[i].p_memsz;
        entry->protection = (segments[i].p_flags & PF_R ? PROT_READ : 0) |
                            (segments[i].p_flags & PF_W ? PROT_WRITE : 0) |
                            (segments[i].p_flags & PF_X ? PROT_EXEC : 0);
    }
    return PG_NOTE_OF(FILE, file, copy);
}

Pagein__Symbol pg_note_symbol(uint32_t file, int kind, uint64_t address, uint64_t size_bytes,
                              const char *name)
{
    Pagein__Symbol note = PAGEIN__SYMBOL__INIT;
    note.file = file;
    note.kind = (Pagein__SymbolKind)kind;
    note.address = address;
    note.size_bytes = size_bytes;
    note.name = pg_bytes_of(name);
    return note;
}

Pagein__Symbol pg_note_placement(uint32_t file, uint64_t address, uint64_t bias)
{
    Pagein__Symbol note = PAGEIN__SYMBOL__INIT;
    note.file = file;
    note.generated_at = address;
    note.bias = bias;
    return note;
}

struct PgStackIds {
    PgProducer *producer;
    PgNoteSink sink; /* without a producer */
    GHashTable *ids; /* by the GBytes of the ips */
    size_t size_bytes;
    uint32_t last_id;
};

PgStackIds *pg_stack_ids_new(PgProducer *producer)
{
    PgStackIds *stacks = g_new0(PgStackIds, 1);
    stacks->producer = producer;
    stacks->ids =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    return stacks;
}

PgStackIds *pg_stack_ids_new_with_sink(PgNoteSink sink)
{
    PgStackIds *stacks = pg_stack_ids_new(NULL);
    stacks->sink = sink;
    return stacks;
}

void pg_stack_ids_free(PgStackIds *stacks)
{
    g_hash_table_unref(stacks->ids);
    g_free(stacks);
}

uint32_t pg_stack_ids_get(PgStackIds *stacks, uint64_t time_ns, const uint64_t *ips, size_t depth)
{
    g_autoptr(GBytes) key = g_bytes_new(ips, depth * sizeof *ips);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->ids, key));
    if (id)
        return id;
    if (stacks->size_bytes + PG_STACK_WEIGHT_BYTES(depth) > PG_STACK_WINDOW_BYTES) {
        g_hash_table_remove_all(stacks->ids);
        stacks->size_bytes = 0;
    }
    stacks->size_bytes += PG_STACK_WEIGHT_BYTES(depth);

    Pagein__Stack stack = PAGEIN__STACK__INIT;
    stack.id = ++stacks->last_id;
    stack.n_ips = depth;
    stack.ips = (uint64_t *)ips;
    g_hash_table_insert(stacks->ids, g_steal_pointer(&key), GUINT_TO_POINTER(stack.id));
    Pagein__Note note = PG_NOTE_OF(STACK, stack, &stack);
    if (stacks->producer)
        pg_producer_add_note(stacks->producer, 0, time_ns, &note);
    else
        stacks->sink.send(&note, stacks->sink.data);
    return stack.id;
}
