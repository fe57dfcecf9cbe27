#include "lib/model/checkpoint/checkpoint.h"

#include "lib/base/compare.h"
#include "lib/model/apply.h"
#include "lib/model/checkpoint/kept_files.h"
#include "lib/model/checkpoint/memory_states.h"
#include "lib/model/checkpoint/saved_rows.h"
#include "lib/model/checkpoint/saver.h"
#include "lib/recording/bounds.h"
#include "lib/recording/bytes.h"

static int compare_ids(const void *left, const void *right)
{
    return PG_COMPARE(left, right);
}

static GList *sorted_ids(GHashTable *table)
{
    return g_list_sort(g_hash_table_get_keys(table), compare_ids);
}

/* Returns a new list of the ids of the stacks that the checkpoint keeps, the latest first. */
static GList *choose_stacks(const PgModel *model, const PgKeptMakers *makers)
{
    g_autoptr(GList) ids = sorted_ids(model->stacks);
    GList *kept = NULL;
    size_t total_bytes = 0;
    for (const GList *id = g_list_last(ids); id; id = id->prev) {
        total_bytes += pg_stack_weight_bytes(g_hash_table_lookup(model->stacks, id->data));
        if (total_bytes <= PG_STACK_WINDOW_BYTES || g_hash_table_contains(makers->stacks, id->data))
            kept = g_list_prepend(kept, id->data);
    }
    return g_list_reverse(kept);
}

static void save_stacks(PgSaver *saver, const PgModel *model, const GList *ids)
{
    for (const GList *id = ids; id; id = id->next)
        pg_write_stack(pg_saver_at(saver, 0), GPOINTER_TO_UINT(id->data),
                       g_hash_table_lookup(model->stacks, id->data));
}

static void save_machine(PgSaver *saver, const PgMemory *memory)
{
    guint count = memory->layout->len;
    g_autofree Pagein__FrameRange *ranges = g_new(Pagein__FrameRange, count);
    g_autofree Pagein__FrameRange **pointers = g_new(Pagein__FrameRange *, count);
    for (guint i = 0; i < count; i++) {
        const PgFrameRange *range = &g_array_index(memory->layout, PgFrameRange, i);
        pointers[i] = &ranges[i];
        pagein__frame_range__init(&ranges[i]);
        ranges[i].first_frame = range->first_frame;
        ranges[i].frame_count = range->frame_count;
        ranges[i].node = range->node;
        ranges[i].zone = pg_bytes_of(range->zone);
    }
    Pagein__MemoryLayout layout = PAGEIN__MEMORY_LAYOUT__INIT;
    layout.n_ranges = count;
    layout.ranges = pointers;
    layout.zero_frame = memory->zero_frame;
    layout.huge_zero_frame = memory->huge_zero_frame;
    if (count || layout.zero_frame || layout.huge_zero_frame)
        pg_write_note(pg_saver_at(saver, 0), 0, PG_NOTE_OF(MEMORY_LAYOUT, memory_layout, &layout));

    Pagein__SwapDevice device = PAGEIN__SWAP_DEVICE__INIT;
    for (; device.id < PG_MAX_SWAP_DEVICES; device.id++) {
        device.path = pg_bytes_of(memory->swap[device.id].path);
        device.slot_count = memory->swap[device.id].cell_count;
        if (memory->swap[device.id].path)
            pg_write_note(pg_saver_at(saver, 0), 0, PG_NOTE_OF(SWAP_DEVICE, swap_device, &device));
    }
}

static void save_mapping(PgSaver *saver, uint32_t space, const PgMapping *mapping)
{
    Pagein__Mapping note = pg_mapping_message(pg_saver_at(saver, 0), mapping);
    Pagein__SavedState__PastMapping past = PAGEIN__SAVED_STATE__PAST_MAPPING__INIT;
    past.mapping = &note;
    past.replaced_bytes = mapping->replaced_bytes;
    past.image = mapping->image ? mapping->image->id : 0;
    past.bias = mapping->bias;
    pg_saver_state(saver, space, &PG_SAVED_OF(PAST_MAPPING, past_mapping, &past));
}

/* Returns a new array that tells for each mapping in a process's history whether it is kept. */
static gboolean *choose_mappings(const PgProcess *process, guint dead_allowed)
{
    guint count = pg_address_space_mapping_count(process->mappings);
    gboolean *kept = g_new0(gboolean, count);
    PgRegion region = {0};
    for (uint32_t index; pg_address_space_peek(process->mappings, region.end, &region, &index);)
        kept[index] = TRUE;
    for (guint i = count; dead_allowed > 0 && i-- > 0; kept[i] = TRUE)
        dead_allowed -= !kept[i];
    return kept;
}

static void save_mappings(PgSaver *saver, const PgProcess *process, guint dead_allowed,
                          PgKeptMakers *makers)
{
    guint count = pg_address_space_mapping_count(process->mappings);
    g_autofree gboolean *kept = choose_mappings(process, dead_allowed);
    /* A mapping's new index is the number of those that are kept before it. */
    g_autofree uint32_t *indices = g_new0(uint32_t, count + 1);
    for (guint i = 0; i < count; i++) {
        indices[i + 1] = indices[i] + kept[i];
        if (kept[i])
            save_mapping(saver, process->space, pg_address_space_mapping(process->mappings, i));
    }
    pg_saver_regions(saver, process, indices);
    pg_kept_makers_renumber(makers, process->space, indices, count);
}

static void save_life(PgSaver *saver, const PgProcess *process)
{
    PgProcessStart start = {process->pid,
                            process->parent_pid,
                            process->parent_space,
                            process->origin,
                            (const char *const *)process->command,
                            .word_bits = process->word_bits};
    uint64_t time_ns = process->start_time_ns;
    guint past_count = process->past ? process->past->len : 0;
    for (guint i = 0; i <= past_count; i++) {
        PgPastIdentity identity = i < past_count
                                      ? g_array_index(process->past, PgPastIdentity, i)
                                      : (PgPastIdentity){process->name, process->cgroup, 0};
        start.name = identity.name;
        start.cgroup = identity.cgroup;
        pg_write_start(pg_saver_at(saver, time_ns), process->space, &start);
        time_ns = identity.until_ns;
    }
    g_autoptr(GList) tids = process->thread_names ? sorted_ids(process->thread_names) : NULL;
    for (const GList *tid = tids; tid; tid = tid->next)
        pg_write_thread(pg_saver_at(saver, process->start_time_ns), process->space,
                        GPOINTER_TO_UINT(tid->data),
                        g_hash_table_lookup(process->thread_names, tid->data));
    Pagein__Size size = PAGEIN__SIZE__INIT;
    size.resident_bytes = process->resident_bytes;
    size.anonymous_bytes = process->anonymous_bytes;
    if (size.resident_bytes || size.anonymous_bytes)
        pg_write_note(pg_saver_at(saver, process->start_time_ns), process->space,
                      PG_NOTE_OF(SIZE, size, &size));

    if (process->ended)
        pg_write_end(pg_saver_at(saver, process->end_time_ns), process->space, process->ending,
                     process->status, 0);

    Pagein__SavedState__Process counts = PAGEIN__SAVED_STATE__PROCESS__INIT;
    counts.n_events_by_kind = PG_KIND_COUNT;
    counts.events_by_kind = (uint64_t *)process->totals;
    counts.first_touch_time_ns = process->first_touch_time_ns;
    counts.instructions = process->instructions;
    counts.page_order = process->page_order;
    pg_saver_state(saver, process->space, &PG_SAVED_OF(PROCESS, process, &counts));
}

static int compare_latest_ended(const void *left, const void *right)
{
    const PgProcess *a = *(const PgProcess *const *)left;
    const PgProcess *b = *(const PgProcess *const *)right;
    if (a->end_time_ns != b->end_time_ns)
        return a->end_time_ns > b->end_time_ns ? -1 : 1;
    return PG_COMPARE(b->space, a->space);
}

static uint64_t count_entries(const PgTable *table)
{
    uint64_t total = 0;
    for (uint64_t index = 0; pg_table_peek_next(table, &index, UINT64_MAX); index++) {
        index |= PG_TABLE_CHUNK_ENTRIES - 1;
        total += PG_TABLE_CHUNK_ENTRIES;
    }
    return total;
}

/* Returns a new set of the spaces that ended too long ago for the checkpoint to keep them. */
static GHashTable *choose_omitted(const PgModel *model, const PgKeptMakers *makers)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    for (guint i = 0; i < model->processes->len; i++) {
        PgProcess *process = g_ptr_array_index(model->processes, i);
        /* A daemon's pages may have been made by a parent that is long gone. */
        if (process->ended &&
            !g_hash_table_contains(makers->by_space, GUINT_TO_POINTER(process->space)))
            g_ptr_array_add(ended, process);
    }
    g_ptr_array_sort(ended, compare_latest_ended);

    GHashTable *omitted = g_hash_table_new(NULL, NULL);
    uint64_t page_count = 0;
    uint64_t region_count = 0;
    for (guint i = 0; i < ended->len; i++) {
        const PgProcess *process = g_ptr_array_index(ended, i);
        if (i >= PG_CHECKPOINT_ENDED_PROCESSES || page_count > PG_CHECKPOINT_ENDED_PAGES ||
            region_count > PG_CHECKPOINT_ENDED_MAPPINGS) {
            g_hash_table_add(omitted, GUINT_TO_POINTER(process->space));
        } else {
            page_count += count_entries(process->pages);
            region_count += pg_address_space_region_count(process->mappings);
        }
    }
    return omitted;
}

static guint dead_mappings_each(const PgModel *model, GHashTable *omitted)
{
    return PG_CHECKPOINT_DEAD_MAPPINGS / MAX(model->processes->len - g_hash_table_size(omitted), 1);
}

static void save_files(PgSaver *saver, const PgModel *model, GHashTable *omitted,
                       const GList *stack_ids)
{
    g_auto(PgKeptFiles) files = pg_kept_files_find(model);
    for (const GList *id = stack_ids; id; id = id->next)
        pg_kept_files_add_stack(&files, g_hash_table_lookup(model->stacks, id->data));
    for (guint i = 0; i < model->processes->len && g_hash_table_size(files.unused); i++) {
        const PgProcess *process = g_ptr_array_index(model->processes, i);
        if (g_hash_table_contains(omitted, GUINT_TO_POINTER(process->space)))
            continue;
        g_autofree gboolean *kept = choose_mappings(process, dead_mappings_each(model, omitted));
        for (guint n = 0; n < pg_address_space_mapping_count(process->mappings); n++)
            if (kept[n])
                pg_kept_files_add_mapping(&files, pg_address_space_mapping(process->mappings, n));
    }
    pg_kept_files_save(&files, saver);
}

static void save_processes(PgSaver *saver, const PgModel *model, GHashTable *omitted,
                           PgKeptMakers *makers)
{
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = g_ptr_array_index(model->processes, i);
        if (g_hash_table_contains(omitted, GUINT_TO_POINTER(process->space)))
            continue;
        save_life(saver, process);
        save_mappings(saver, process, dead_mappings_each(model, omitted), makers);
        pg_saver_pages(saver, process, makers);
        pg_saver_heap(saver, process, makers);
        pg_saver_usages(saver, process);
    }
}

static void save_milestones(PgSaver *saver, const GArray *milestones, gboolean are_marks,
                            GHashTable *omitted)
{
    guint skipped = milestones->len - MIN(milestones->len, PG_CHECKPOINT_MILESTONES);
    for (guint i = 0; i < milestones->len; i += i == 0 ? skipped + 1 : 1) {
        const PgMilestone *milestone = &g_array_index(milestones, PgMilestone, i);
        gboolean orphan = g_hash_table_contains(omitted, GUINT_TO_POINTER(milestone->space));
        pg_saver_state(saver, 0,
                       &PG_SAVED_OF(EVENTS_BEFORE, events_before, milestone->events_before));
        const PgNoteWriter *writer = pg_saver_at(saver, milestone->time_ns);
        if (are_marks)
            pg_write_mark(writer, orphan ? 0 : milestone->space, milestone->text, 0,
                          milestone->instructions);
        else
            pg_write_loss(writer, orphan ? 0 : milestone->space, milestone->lost_count,
                          milestone->text, milestone->from_ns);
    }
}

static void save_counts(PgSaver *saver, const PgModel *model, guint omitted_count)
{
    Pagein__SavedState__Run run = PAGEIN__SAVED_STATE__RUN__INIT;
    run.n_events_by_kind = PG_KIND_COUNT;
    run.events_by_kind = (uint64_t *)model->events_by_kind;
    run.n_totals_by_kind = PG_KIND_COUNT;
    run.totals_by_kind = (uint64_t *)model->totals;
    run.lost_count = model->lost_count;
    run.loss_count = model->loss_count;
    run.uncounted_loss_count = model->uncounted_loss_count;
    run.omitted_process_count = model->omitted_process_count + omitted_count;
    pg_write_note(pg_saver_at(saver, model->time_ns), 0,
                  PG_NOTE_OF(SAVED_STATE, saved_state, &PG_SAVED_OF(RUN, run, &run)));
}

GPtrArray *pg_checkpoint_save(PgModel *model, const Pagein__Checkpoint *place, GError **error)
{
    if (!pg_model_settle(model, error))
        return NULL;
    g_auto(PgKeptMakers) makers = pg_kept_makers_find(model);
    g_autoptr(GHashTable) omitted = choose_omitted(model, &makers);
    PgSaver *saver = pg_saver_new();
    g_autoptr(GList) stack_ids = choose_stacks(model, &makers);
    save_files(saver, model, omitted, stack_ids);
    save_stacks(saver, model, stack_ids);
    save_machine(saver, &model->memory);
    pg_saver_memory(saver, &model->memory);
    save_processes(saver, model, omitted, &makers);
    pg_saver_makers(saver, &makers);
    if (model->bill.cgroup.len)
        pg_write_note(pg_saver_at(saver, 0), 0, PG_NOTE_OF(BILL, bill, &model->bill));
    pg_memory_states_save(saver, model);
    save_milestones(saver, model->marks, TRUE, omitted);
    save_milestones(saver, model->losses, FALSE, omitted);
    save_counts(saver, model, g_hash_table_size(omitted));

    Pagein__Checkpoint head = PAGEIN__CHECKPOINT__INIT;
    head.batch_count = place->batch_count;
    head.event_count = MAX(place->event_count, model->event_count);
    head.file_offset = place->file_offset;
    head.run_id = model->header->id;
    head.time_ns = model->time_ns;
    return pg_saver_finish(saver, head);
}
