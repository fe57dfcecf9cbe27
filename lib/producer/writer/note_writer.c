#include "lib/producer/writer/note_writer.h"

#include <stdio.h>
#include <string.h>

#include "lib/recording/bounds.h"
#include "lib/recording/bytes.h"

void pg_write_note(const PgNoteWriter *writer, uint32_t space, Pagein__Note note)
{
    writer->add(writer->data, &(PgItem){PG_KIND(NOTE), space, *writer->time_ns, .note = &note});
}

void pg_write_start(const PgNoteWriter *writer, uint32_t space, const PgProcessStart *start)
{
    Pagein__ProcessStart note = PAGEIN__PROCESS_START__INIT;
    g_autofree ProtobufCBinaryData *words = pg_bytes_of_command(start->command, &note.n_command);
    note.command = words;
    note.pid = start->pid;
    note.parent_pid = start->parent_pid;
    note.parent_space = start->parent_space;
    note.origin = start->origin;
    note.name = pg_bytes_of(start->name);
    note.cgroup = pg_bytes_of(start->cgroup);
    note.word_bits = start->word_bits;
    note.inherits = start->inherits;
    note.inherits_pages = start->inherits_pages;
    pg_write_note(writer, space, PG_NOTE_OF(PROCESS_START, process_start, &note));
}

void pg_write_end(const PgNoteWriter *writer, uint32_t space, Pagein__Ending ending,
                  uint32_t status, uint64_t instructions)
{
    Pagein__ProcessEnd note = {PROTOBUF_C_MESSAGE_INIT(&pagein__process_end__descriptor), ending,
                               status, instructions};
    pg_write_note(writer, space, PG_NOTE_OF(PROCESS_END, process_end, &note));
}

void pg_write_file(const PgNoteWriter *writer, const PgFile *file)
{
    Pagein__File note = PAGEIN__FILE__INIT;
    note.id = file->id;
    note.path = pg_bytes_of(file->path);
    if (file->build_id)
        note.build_id.data = (uint8_t *)g_bytes_get_data(file->build_id, &note.build_id.len);
    note.size_bytes = file->size_bytes;
    note.device = file->device;
    note.inode = file->inode;
    note.modified_ns = file->modified_ns;

    note.n_segments = file->segments ? file->segments->len : 0;
    g_autofree Pagein__Segment *segments = g_new(Pagein__Segment, note.n_segments);
    g_autofree Pagein__Segment **pointers = note.segments =
        g_new(Pagein__Segment *, note.n_segments);
    for (size_t i = 0; i < note.n_segments; i++) {
        const Elf64_Phdr *load = &g_array_index(file->segments, Elf64_Phdr, i);
        pagein__segment__init(pointers[i] = &segments[i]);
        segments[i].address = load->p_vaddr;
        segments[i].offset = load->p_offset;
        segments[i].file_size = load->p_filesz;
        segments[i].memory_size = load->p_memsz;
        segments[i].protection = (load->p_flags & PF_R ? PROT_READ : 0) |
                                 (load->p_flags & PF_W ? PROT_WRITE : 0) |
                                 (load->p_flags & PF_X ? PROT_EXEC : 0);
    }
    pg_write_note(writer, 0, PG_NOTE_OF(FILE, file, &note));
}

uint32_t pg_note_writer_file_id(const PgNoteWriter *writer, const PgFile *file)
{
    return !file ? 0 : writer->file_id ? writer->file_id(writer->data, file) : file->id;
}

void pg_write_symbol(const PgNoteWriter *writer, const PgFile *file, PgSymbolKind kind,
                     const PgSymbol *symbol)
{
    Pagein__Symbol note = PAGEIN__SYMBOL__INIT;
    note.file = pg_note_writer_file_id(writer, file);
    note.kind = (Pagein__SymbolKind)kind;
    note.address = symbol->address;
    note.size_bytes = symbol->size_bytes;
    note.name = pg_bytes_of(symbol->name);
    pg_write_note(writer, 0, PG_NOTE_OF(SYMBOL, symbol, &note));
}

static void announce_file(const PgFile *file, void *writer)
{
    pg_write_file(writer, file);
}

static void announce_symbol(const PgFile *file, PgSymbolKind kind, const PgSymbol *symbol,
                            void *writer)
{
    pg_write_symbol(writer, file, kind, symbol);
}

PgNamerSink pg_note_writer_namer_sink(const PgNoteWriter *writer)
{
    return (PgNamerSink){announce_file, announce_symbol, (void *)writer};
}

void pg_write_stack(const PgNoteWriter *writer, uint32_t id, const PgStack *stack)
{
    Pagein__Stack note = PAGEIN__STACK__INIT;
    note.id = id;
    note.n_ips = stack->depth;
    note.ips = (uint64_t *)stack->ips;
    note.end = stack->end;
    note.n_script_frames = stack->script_count * PG_SCRIPT_FRAME_NUMBERS;
    note.script_frames = (uint32_t *)stack->scripts;
    pg_write_note(writer, 0, PG_NOTE_OF(STACK, stack, &note));
}

void pg_write_thread(const PgNoteWriter *writer, uint32_t space, uint32_t tid, const char *name)
{
    Pagein__Thread note = {PROTOBUF_C_MESSAGE_INIT(&pagein__thread__descriptor), tid,
                           pg_bytes_of(name), name == NULL};
    pg_write_note(writer, space, PG_NOTE_OF(THREAD, thread, &note));
}

void pg_write_mark(const PgNoteWriter *writer, uint32_t space, const char *name, uint32_t tid,
                   uint64_t instructions)
{
    Pagein__Mark note = {PROTOBUF_C_MESSAGE_INIT(&pagein__mark__descriptor), pg_bytes_of(name), tid,
                         instructions};
    pg_write_note(writer, space, PG_NOTE_OF(MARK, mark, &note));
}

void pg_write_loss(const PgNoteWriter *writer, uint32_t space, uint64_t count, const char *cause,
                   uint64_t from_ns)
{
    Pagein__Loss note = {PROTOBUF_C_MESSAGE_INIT(&pagein__loss__descriptor), count,
                         pg_bytes_of(cause), from_ns};
    pg_write_note(writer, space, PG_NOTE_OF(LOSS, loss, &note));
}

Pagein__Mapping pg_mapping_message(const PgNoteWriter *writer, const PgMapping *mapping)
{
    Pagein__Mapping note = PAGEIN__MAPPING__INIT;
    note.start = mapping->start;
    note.size_bytes = mapping->size_bytes;
    note.kind = (Pagein__MappingKind)mapping->kind;
    note.protection = mapping->protection;
    note.file = pg_note_writer_file_id(writer, mapping->file);
    note.offset = mapping->offset;
    note.shared = mapping->shared;
    note.valgrind = mapping->valgrind;
    note.extends = mapping->extends;
    note.name = pg_bytes_of(mapping->name);
    return note;
}

struct PgStackIds {
    size_t limit_bytes;
    const PgNoteWriter *writer;
    GHashTable *ids; /* It is keyed by PgStack. */
    size_t size_bytes;
    uint32_t last_id;
};

static guint hash_stack(const void *key)
{
    const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
    const PgStack *stack = key;
    uint64_t hash = stack->end;
    for (uint32_t i = 0; i < stack->depth; i++)
        hash = (hash ^ hash >> 32 ^ stack->ips[i]) * multiplier;
    for (uint32_t i = 0; i < stack->script_count; i++)
        hash = (hash ^ (uint64_t)stack->scripts[i].function << 20 ^ stack->scripts[i].line) *
               multiplier;
    return hash >> 32;
}

static gboolean is_same_stack(const void *left, const void *right)
{
    const PgStack *a = left;
    const PgStack *b = right;
    return a->depth == b->depth && a->script_count == b->script_count && a->end == b->end &&
           memcmp(a->ips, b->ips, a->depth * sizeof *a->ips) == 0 &&
           (!a->script_count ||
            memcmp(a->scripts, b->scripts, a->script_count * sizeof *a->scripts) == 0);
}

PgStackIds *pg_stack_ids_new(const PgNoteWriter *writer)
{
    PgStackIds *stacks = g_new0(PgStackIds, 1);
    stacks->writer = writer;
    stacks->limit_bytes = PG_STACK_WINDOW_BYTES;
    stacks->ids = g_hash_table_new_full(hash_stack, is_same_stack, g_free, NULL);
    return stacks;
}

void pg_stack_ids_free(PgStackIds *stacks)
{
    g_hash_table_unref(stacks->ids);
    g_free(stacks);
}

void pg_stack_ids_limit(PgStackIds *stacks, size_t limit_bytes)
{
    stacks->limit_bytes = MIN(limit_bytes, PG_STACK_WINDOW_BYTES);
}

uint32_t pg_stack_ids_get(PgStackIds *stacks, const PgStack *stack)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->ids, stack));
    if (id)
        return id;
    if (stacks->size_bytes + pg_stack_weight_bytes(stack) > stacks->limit_bytes) {
        g_hash_table_remove_all(stacks->ids);
        stacks->size_bytes = 0;
    }
    stacks->size_bytes += pg_stack_weight_bytes(stack);
    g_hash_table_insert(stacks->ids, pg_stack_copy(stack), GUINT_TO_POINTER(++stacks->last_id));
    pg_write_stack(stacks->writer, stacks->last_id, stack);
    return stacks->last_id;
}

uint32_t pg_stack_ids_last(const PgStackIds *stacks)
{
    return stacks->last_id;
}
