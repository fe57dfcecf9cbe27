#include "lib/model/apply_note.h"

#include <stdio.h>
#include <string.h>

#include "lib/model/budget.h"
#include "lib/model/checkpoint/memory_states.h"
#include "lib/model/loans.h"
#include "lib/model/making.h"
#include "lib/model/memory_notes.h"
#include "lib/model/page_ranges.h"
#include "lib/model/paging.h"
#include "lib/producer/writer/areas.h"
#include "lib/recording/bounds.h"
#include "lib/recording/bytes.h"

G_STATIC_ASSERT((int)PG_MAPPING_SPECIAL == PAGEIN__MAPPING_KIND__MAPPING_KIND_SPECIAL);
G_STATIC_ASSERT((int)PG_SYMBOL_SECTION == PAGEIN__SYMBOL_KIND__SYMBOL_KIND_SECTION);

PgFile *pg_notes_file(PgModel *model, uint32_t id)
{
    PgFile *file = (PgFile *)pg_model_file(model, id);
    if (!file && id) {
        file = pg_file_new(id, "[unknown file]");
        g_hash_table_insert(model->files, GUINT_TO_POINTER(id), file);
        model->used_bytes += PG_FILE_COST_BYTES;
    }
    return file;
}

static void fill_in(uint64_t *field, uint64_t value)
{
    if (value)
        *field = value;
}

static void apply_file(PgModel *model, const Pagein__File *note)
{
    if (pg_model_file(model, note->id))
        model->step.changes |= PG_CHANGED_NAMES;
    PgFile *file = pg_notes_file(model, note->id);
    if (!file)
        return;
    g_autofree char *path = pg_bytes_dup(note->path);
    if (*path && strcmp(path, file->path) != 0) {
        g_free(file->path);
        file->path = g_steal_pointer(&path);
    }
    fill_in(&file->size_bytes, note->size_bytes);
    fill_in(&file->device, note->device);
    fill_in(&file->inode, note->inode);
    fill_in(&file->modified_ns, note->modified_ns);
    if (note->build_id.len && !file->build_id)
        file->build_id = g_bytes_new(note->build_id.data, note->build_id.len);
    for (size_t i = file->segments->len; i < MIN(note->n_segments, PG_MAX_SEGMENTS); i++) {
        const Pagein__Segment *segment = note->segments[i];
        Elf64_Phdr entry = {
            .p_type = PT_LOAD,
            .p_flags = (segment->protection & PROT_READ ? PF_R : 0) |
                       (segment->protection & PROT_WRITE ? PF_W : 0) |
                       (segment->protection & PROT_EXEC ? PF_X : 0),
            .p_offset = segment->offset,
            .p_vaddr = segment->address,
            .p_filesz = segment->file_size,
            .p_memsz = segment->memory_size,
        };
        g_array_append_val(file->segments, entry);
        model->used_bytes += sizeof entry;
    }
}

/* The file stays, since analyses and past mappings point to it. The next checkpoint may drop it. */
static void apply_file_end(PgModel *model, const Pagein__FileEnd *note)
{
    for (size_t i = 0; i < note->n_ids; i++) {
        PgFile *file = (PgFile *)pg_model_file(model, note->ids[i]);
        if (file)
            file->has_ended = TRUE;
    }
}

static void apply_symbol(PgModel *model, const Pagein__Symbol *note)
{
    PgFile *file = pg_notes_file(model, note->file);
    if (!file || (unsigned)note->kind >= PG_SYMBOL_KIND_COUNT ||
        (note->generated_at && !note->size_bytes))
        return;
    g_autofree char *name = pg_bytes_dup(note->name);
    pg_file_add_symbol(file, (PgSymbolKind)note->kind,
                       &(PgSymbol){note->address, note->size_bytes, name});
}

static void apply_stack(PgModel *model, const Pagein__Stack *note)
{
    if (!note->id || pg_model_stack(model, note->id))
        return;
    PgStack stack = {
        .ips = note->ips,
        .depth = MIN(note->n_ips, PG_MAX_STACK_DEPTH),
        .scripts = (const PgScriptFrame *)note->script_frames,
        .script_count = MIN(note->n_script_frames / PG_SCRIPT_FRAME_NUMBERS, PG_MAX_STACK_DEPTH),
        .end = (unsigned)note->end < PG_STACK_END_COUNT ? note->end : PG_STACK_END(UNKNOWN)};
    g_hash_table_insert(model->stacks, GUINT_TO_POINTER(note->id), pg_stack_copy(&stack));
    model->used_bytes +=
        stack.depth * sizeof *stack.ips + stack.script_count * sizeof *stack.scripts;
}

static PgMilestone milestone_of(const PgModel *model, const PgItem *item, ProtobufCBinaryData text)
{
    return (PgMilestone){.text = pg_bytes_dup(text),
                         .space = item->space,
                         .time_ns = item->time_ns,
                         .events_before = model->event_count};
}

static void apply_mark(PgModel *model, const PgItem *item)
{
    PgMilestone mark = milestone_of(model, item, item->note->mark->name);
    mark.instructions = item->note->mark->instructions;
    g_array_append_val(model->marks, mark);
}

static void apply_loss(PgModel *model, const PgItem *item)
{
    PgMilestone loss = milestone_of(model, item, item->note->loss->cause);
    loss.lost_count = item->note->loss->count;
    loss.from_ns = MIN(item->note->loss->from_ns ?: model->previous_time_ns, item->time_ns);
    model->lost_count += MIN(loss.lost_count, UINT64_MAX - model->lost_count);
    model->loss_count++;
    model->uncounted_loss_count += loss.lost_count == 0;
    g_array_append_val(model->losses, loss);
}

static void identify(PgModel *model, PgProcess *process, const Pagein__ProcessStart *note)
{
    g_autofree char *old_name = g_strdup(pg_process_name(process));
    g_autofree char *old_cgroup = process->cgroup;
    g_strfreev(process->command);
    process->command = pg_bytes_dup_all(note->command, note->n_command);
    model->used_bytes += note->n_command * 32;
    g_free(process->name);
    process->name = note->name.len ? pg_bytes_dup(note->name) : NULL;
    process->cgroup = pg_bytes_dup(note->cgroup);
    if (process->pid && (strcmp(old_name, pg_process_name(process)) != 0 ||
                         strcmp(old_cgroup, process->cgroup) != 0))
        pg_process_add_past(process,
                            &(PgPastIdentity){old_name, old_cgroup, model->step.item->time_ns});
    process->pid = note->pid;
}

static void apply_start(PgModel *model, PgProcess *process, const Pagein__ProcessStart *note)
{
    gboolean is_update = process->pid != 0;
    gboolean was_seen = is_update || process->first_touch_time_ns;
    model->step.changes |= PG_CHANGED_PROCESS | (was_seen ? PG_CHANGED_NAMES : 0);
    identify(model, process, note);
    if (is_update)
        return;
    model->step.changes |= PG_CHANGED_ADDRESSES;
    process->parent_pid = note->parent_pid;
    process->origin = note->origin;
    process->word_bits = note->word_bits == 32 ? 32 : 64;
    /* A parent is older than its child, which keeps the tree of processes free of cycles. */
    PgProcess *parent = (PgProcess *)pg_model_process(model, note->parent_space);
    gboolean is_newest = g_ptr_array_index(model->processes, model->processes->len - 1) == process;
    if (!parent || parent == process || !is_newest)
        return;
    process->parent_space = parent->space;
    if (note->inherits)
        pg_address_space_inherit(process->mappings, parent->mappings);
    if (note->inherits_pages) {
        pg_loans_make(model, process, parent);
        pg_memory_notes_inherit(model, process, parent);
    }
}

static void apply_end(PgModel *model, PgProcess *process, const PgItem *item)
{
    const Pagein__ProcessEnd *note = item->note->process_end;
    process->ending = note->ending;
    if (!process->ended) {
        pg_memory_notes_end_process(model, process);
        pg_page_ranges_end_process(model, process);
        process->end_time_ns = item->time_ns;
    }
    process->status = note->status;
    process->instructions = MAX(process->instructions, note->instructions);
}

static void apply_thread(PgModel *model, PgProcess *process, const Pagein__Thread *note)
{
    g_autofree char *name = note->ended ? NULL : pg_bytes_dup(note->name);
    gboolean was_known = pg_process_thread_name(process, note->tid) != NULL;
    if (name && !was_known)
        model->used_bytes += PG_NOTE_COST_BYTES;
    else if (!name && was_known)
        model->used_bytes -= PG_NOTE_COST_BYTES;
    pg_process_set_thread_name(process, note->tid, name);
    model->step.changes |= PG_CHANGED_THREADS;
}

PgMapping pg_notes_mapping(PgModel *model, const Pagein__Mapping *note, const char *name)
{
    PgMapping mapping = {
        .start = note->start,
        .size_bytes = note->size_bytes,
        .offset = note->offset,
        .kind = (unsigned)note->kind < PG_MAPPING_KIND_COUNT ? (PgMappingKind)note->kind
                                                             : PG_MAPPING_SPECIAL,
        .protection = note->protection & PG_ANY_PROTECTION,
        .shared = note->shared,
        .valgrind = note->valgrind,
        .extends = note->extends,
        .file = pg_notes_file(model, note->file),
        .name = *name ? name : NULL,
    };
    /* Version 0.1.0 recorded shared anonymous memory as the file by which the kernel lists it. */
    if (mapping.file)
        pg_area_take_memory_path(&mapping, mapping.file->path);
    return mapping;
}

static void apply_map(PgModel *model, PgProcess *process, const Pagein__Mapping *note)
{
    g_autofree char *name = pg_bytes_dup(note->name);
    PgMapping mapping = pg_notes_mapping(model, note, name);
    if (!note->keeps_pages)
        pg_page_ranges_unmap(model, process, note->start, note->size_bytes);
    pg_address_space_map(process->mappings, &mapping);
}

static void apply_remap(PgModel *model, PgProcess *process, const Pagein__Remap *note)
{
    pg_page_ranges_remap(model, process, note);
    pg_address_space_copy(process->mappings, note->new_start, process->mappings, note->start,
                          note->size_bytes);
}

static void apply_generated(PgModel *model, PgProcess *process, const Pagein__Symbol *note)
{
    const PgMapping *mapping =
        note->generated_at ? pg_process_mapping(process, note->generated_at) : NULL;
    if (mapping && pg_mapping_may_be_generated(mapping))
        pg_address_space_set_image(process->mappings, note->generated_at,
                                   pg_notes_file(model, note->file), note->bias);
}

static void apply_to_process(PgModel *model, PgProcess *process, const PgItem *item)
{
    const Pagein__Note *note = item->note;
    switch (note->body_case) {
    case PG_NOTE(PROCESS_START):
        apply_start(model, process, note->process_start);
        break;
    case PG_NOTE(PROCESS_END):
        apply_end(model, process, item);
        break;
    case PG_NOTE(THREAD):
        apply_thread(model, process, note->thread);
        break;
    case PG_NOTE(SYMBOL):
        apply_generated(model, process, note->symbol);
        model->step.changes |= PG_CHANGED_ADDRESSES;
        break;
    case PG_NOTE(MAP):
        apply_map(model, process, note->map);
        model->step.changes |= PG_CHANGED_ADDRESSES;
        break;
    case PG_NOTE(UNMAP):
        pg_page_ranges_unmap(model, process, note->unmap->start, note->unmap->size_bytes);
        pg_address_space_unmap(process->mappings, note->unmap->start, note->unmap->size_bytes);
        model->step.changes |= PG_CHANGED_ADDRESSES;
        break;
    case PG_NOTE(PROTECT):
        pg_address_space_protect(process->mappings, note->protect->start, note->protect->size_bytes,
                                 note->protect->protection & PG_ANY_PROTECTION);
        break;
    case PG_NOTE(REMAP):
        apply_remap(model, process, note->remap);
        model->step.changes |= PG_CHANGED_ADDRESSES;
        break;
    case PG_NOTE(FORGET):
        pg_page_ranges_forget(model, process, note->forget->start, note->forget->size_bytes);
        break;
    case PG_NOTE(SIZE):
        process->resident_bytes = note->size->resident_bytes;
        process->anonymous_bytes = note->size->anonymous_bytes;
        break;
    case PG_NOTE(POPULATE):
        pg_making_apply_populate(model, process, note->populate);
        break;
    case PG_NOTE(MARK):
        process->instructions = MAX(process->instructions, note->mark->instructions);
        break;
    case PG_NOTE(INTERVAL):
        process->instructions = MAX(process->instructions, note->interval->instructions);
        break;
    default:
        break;
    }
}

static gboolean apply_to_run(PgModel *model, const PgItem *item)
{
    const Pagein__Note *note = item->note;
    switch (note->body_case) {
    case PG_NOTE(FILE):
        apply_file(model, note->file);
        return TRUE;
    case PG_NOTE(FILE_END):
        apply_file_end(model, note->file_end);
        return TRUE;
    case PG_NOTE(SYMBOL):
        apply_symbol(model, note->symbol);
        model->step.changes |= PG_CHANGED_SYMBOLS;
        return TRUE;
    case PG_NOTE(STACK):
        apply_stack(model, note->stack);
        return TRUE;
    case PG_NOTE(MARK):
        apply_mark(model, item);
        return TRUE;
    case PG_NOTE(LOSS):
        apply_loss(model, item);
        return TRUE;
    case PG_NOTE(MEMORY_LAYOUT):
        pg_paging_set_layout(model, note->memory_layout);
        return TRUE;
    case PG_NOTE(SWAP_DEVICE):
        pg_paging_set_swap_device(model, note->swap_device);
        return TRUE;
    default:
        return FALSE;
    }
}

void pg_notes_apply(PgModel *model, PgProcess *process, const PgItem *item)
{
    model->step_count += PG_NOTE_STEPS;
    if (apply_to_run(model, item) || item->note->body_case == PG_NOTE(PROCESS_START))
        model->used_bytes += PG_NOTE_COST_BYTES + pagein__note__get_packed_size(item->note);
    pg_memory_notes_apply(model, process, item);
    if (item->note->body_case == PG_NOTE(MEMORY_STATE))
        pg_memory_states_apply(model, item);
    if (!process)
        return;
    pg_process_own_mappings(process);
    apply_to_process(model, process, item);
    pg_budget_charge_space(model, process);
}
