/* All that a reader can see of a model, as text, so that two models can be compared. */
#pragma once

#include <inttypes.h>

#include "lib/model/apply.h"
#include "lib/model/makers.h"

/* One line: a label, then any number of integers. */
#define PUT(text, label, ...)                                                                      \
    put_numbers(text, label, (const uint64_t[]){__VA_ARGS__},                                      \
                sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static inline void put_numbers(GString *text, const char *label, const uint64_t *values,
                               size_t count)
{
    g_string_append(text, label ? label : "(none)");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, " %" PRIx64, values[i]);
    g_string_append_c(text, '\n');
}

/* A checkpoint numbers the makers afresh, so what an id stands for is written in its place. */
static inline void put_maker(GString *text, const PgModel *model, uint32_t id)
{
    const PgMaker *maker = pg_model_maker(model, id);
    if (maker)
        PUT(text, "maker", maker->space, maker->stack, maker->ip);
    else
        PUT(text, "no maker", id);
}

static inline void put_living_memory(GString *text, const PgModel *model, const PgProcess *process)
{
    const PgPage *page;
    for (uint64_t i = 0; (page = pg_table_peek_next(process->pages, &i, UINT64_MAX)); i++)
        put_maker(text, model, page->maker);
    const PgHeapPage *block;
    for (uint64_t i = 0;
         process->heap.pages && (block = pg_table_peek_next(process->heap.pages, &i, UINT64_MAX));
         i++) {
        PUT(text, "heap", i, block->live_bytes_plus_1);
        put_maker(text, model, block->maker);
    }
    const PgTable *blocks = process->usages.blocks;
    for (uint64_t i = 0; blocks && pg_table_peek_next(blocks, &i, UINT64_MAX); i++) {
        for (uint64_t index = i * PG_SAMPLE_BLOCK_PAGES; index < (i + 1) * PG_SAMPLE_BLOCK_PAGES;
             index++) {
            PgPageUsage usage = pg_usages_page(&process->usages, index);
            if (usage.usage)
                PUT(text, "usage", index, usage.usage, usage.sampled_ms, usage.idle_since_ms,
                    usage.is_doubtful);
        }
    }
}

static inline void put_process(GString *text, const PgModel *model, const PgProcess *process)
{
    PUT(text, process->heap.allocator, process->heap.own_bytes);
    PUT(text, process->heap.obstacle, 0);
    if (!process->ended)
        put_living_memory(text, model, process);
    PUT(text, "process", process->space, process->parent_space, process->pid, process->parent_pid,
        process->origin, process->word_bits, process->start_time_ns, process->first_touch_time_ns,
        process->end_time_ns, process->ended, process->ending, process->status,
        process->instructions, process->page_order);
    for (char **word = process->command; *word; word++)
        PUT(text, *word, 0);
    put_numbers(text, process->cgroup, process->totals, PG_KIND_COUNT);
    for (guint i = 0; process->past && i < process->past->len; i++) {
        const PgPastIdentity *past = &g_array_index(process->past, PgPastIdentity, i);
        PUT(text, past->name, past->until_ns);
        PUT(text, past->cgroup, 0);
    }
    for (uint32_t tid = 1; tid <= 3; tid++)
        PUT(text, pg_process_thread_name(process, tid) ?: "no thread", tid);
    put_numbers(text, "states", process->pages_by_state, PG_PAGE_STATE_COUNT);
    for (guint i = 0; i < pg_address_space_mapping_count(process->mappings); i++) {
        const PgMapping *mapping = pg_address_space_mapping(process->mappings, i);
        PUT(text, pg_mapping_name(mapping), mapping->start, mapping->size_bytes, mapping->offset,
            mapping->kind, mapping->protection, mapping->shared, mapping->valgrind,
            mapping->replaced_bytes, mapping->image ? mapping->image->id : 0, mapping->bias);
    }
    for (const PgRegion *region = pg_address_space_next(process->mappings, 0); region;
         region = pg_address_space_next(process->mappings, region->end))
        PUT(text, "region", region->start, region->end, region->protection, region->mapping->index);
    const PgPage *page;
    for (uint64_t i = 0; (page = pg_table_peek_next(process->pages, &i, UINT64_MAX)); i++)
        PUT(text, "page", i, page->state, page->location, page->swap_device, page->order,
            page->event_count, page->accesses);
}

static inline gboolean put_symbol(void *key, void *value G_GNUC_UNUSED, void *text)
{
    const PgSymbol *symbol = key;
    PUT(text, symbol->name, symbol->address, symbol->size_bytes);
    return FALSE;
}

static inline void put_file(GString *text, const PgFile *file)
{
    PUT(text, file->path, file->id, file->size_bytes, file->device, file->inode, file->modified_ns,
        file->build_id ? g_bytes_hash(file->build_id) : 0);
    for (guint i = 0; i < file->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(file->segments, Elf64_Phdr, i);
        PUT(text, "segment", segment->p_vaddr, segment->p_offset, segment->p_filesz,
            segment->p_memsz, segment->p_flags);
    }
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++) {
        PUT(text, "symbols", kind);
        if (file->symbols[kind])
            g_tree_foreach(file->symbols[kind], put_symbol, text);
    }
}

/* Which of a cell's owners it shows is left open, so only whether it has one is written. */
static inline void put_store(GString *text, const PgCells *store)
{
    PUT(text, store->path, store->cell_count);
    const PgCell *cell;
    for (uint64_t i = 0; store->table && (cell = pg_table_peek_next(store->table, &i, UINT64_MAX));
         i++)
        PUT(text, "cell", i, cell->space != 0, cell->file, cell->file_page, cell->fault_count,
            cell->used, cell->billing);
}

static inline void put_milestones(GString *text, const GArray *milestones)
{
    PUT(text, "milestones", milestones->len);
    for (guint i = 0; i < milestones->len; i++) {
        const PgMilestone *milestone = &g_array_index(milestones, PgMilestone, i);
        PUT(text, milestone->text, milestone->space, milestone->time_ns, milestone->events_before,
            milestone->instructions, milestone->lost_count);
    }
}

static inline int compare_keys(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

static inline char *model_text(PgModel *model)
{
    pg_model_settle(model, NULL);
    GString *text = g_string_new(NULL);
    PUT(text, "run", model->time_ns, model->event_count, model->lost_count, model->loss_count,
        model->uncounted_loss_count, model->omitted_process_count);
    PUT(text, "resident", model->memory.resident_pages, model->bill.current_bytes,
        model->bill.cgroup.len);
    put_numbers(text, "events", model->events_by_kind, PG_KIND_COUNT);
    put_numbers(text, "totals", model->totals, PG_KIND_COUNT);
    for (guint i = 0; i < model->processes->len; i++)
        put_process(text, model, g_ptr_array_index(model->processes, i));
    g_autoptr(GList) files = g_list_sort(g_hash_table_get_keys(model->files), compare_keys);
    for (const GList *id = files; id; id = id->next)
        put_file(text, g_hash_table_lookup(model->files, id->data));
    g_autoptr(GList) stacks = g_list_sort(g_hash_table_get_keys(model->stacks), compare_keys);
    for (const GList *id = stacks; id; id = id->next) {
        const PgStack *stack = g_hash_table_lookup(model->stacks, id->data);
        PUT(text, "stack", GPOINTER_TO_UINT(id->data), stack->end);
        put_numbers(text, "ips", stack->ips, stack->depth);
        for (const PgScriptFrame *at = stack->scripts; at < stack->scripts + stack->script_count;
             at++)
            PUT(text, "script", at->position, at->file, at->function, at->line);
    }
    put_milestones(text, model->marks);
    put_milestones(text, model->losses);
    for (guint i = 0; i < model->memory.layout->len; i++) {
        const PgFrameRange *range = &g_array_index(model->memory.layout, PgFrameRange, i);
        PUT(text, range->zone, range->first_frame, range->frame_count, range->node);
    }
    put_store(text, &model->memory.frames);
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        put_store(text, &model->memory.swap[device]);
    return g_string_free(text, FALSE);
}
