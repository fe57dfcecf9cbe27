#include "lib/model/copy.h"

#include <string.h>

#include "lib/model/apply.h"
#include "lib/model/cells.h"
#include "lib/model/checkpoint/memory_states.h"
#include "lib/model/makers.h"
#include "lib/recording/frame.h"

static void copy_thread_name(void *tid, void *name, void *copy)
{
    pg_process_set_thread_name(copy, GPOINTER_TO_UINT(tid), name);
}

static PgProcess *copy_process(const PgProcess *process, uint64_t *used_bytes)
{
    PgProcess *copy = g_memdup2(process, sizeof *process);
    copy->command = g_strdupv(process->command);
    copy->name = g_strdup(process->name);
    copy->cgroup = g_strdup(process->cgroup);
    copy->past = NULL;
    for (guint i = 0; process->past && i < process->past->len; i++)
        pg_process_add_past(copy, &g_array_index(process->past, PgPastIdentity, i));
    copy->thread_names = NULL;
    if (process->thread_names)
        g_hash_table_foreach(process->thread_names, copy_thread_name, copy);
    copy->mappings = pg_address_space_share(process->mappings);
    copy->borrows_mappings = TRUE;
    copy->loans = NULL;
    if (!process->ended)
        pg_process_own_mappings(copy);
    copy->pages = pg_table_copy(process->pages, used_bytes);
    copy->heap = pg_heap_copy(&process->heap, used_bytes);
    copy->usages = pg_usages_copy(&process->usages, used_bytes);
    return copy;
}

static void milestone_clear(void *milestone)
{
    g_free(((PgMilestone *)milestone)->text);
}

static GArray *copy_milestones(GArray *milestones)
{
    GArray *copy = g_array_copy(milestones);
    g_array_set_clear_func(copy, milestone_clear);
    for (guint i = 0; i < copy->len; i++) {
        PgMilestone *milestone = &g_array_index(copy, PgMilestone, i);
        milestone->text = g_strdup(milestone->text);
    }
    return copy;
}

PgModel *pg_model_copy(PgModel *model)
{
    pg_model_settle(model, NULL);
    PgModel *copy = g_memdup2(model, sizeof *model);
    copy->header_frame = pg_frame_copy(model->header_frame);
    copy->header = copy->header_frame->header;
    g_hash_table_ref(copy->files);
    g_hash_table_ref(copy->stacks);
    pg_makers_ref(copy->makers);
    pg_memory_states_ref(copy->memory_states);
    copy->bill.cgroup.data = (uint8_t *)g_strdup((char *)model->bill.cgroup.data);
    copy->marks = copy_milestones(model->marks);
    copy->losses = copy_milestones(model->losses);

    copy->processes = g_ptr_array_new_with_free_func((GDestroyNotify)pg_process_free);
    copy->processes_by_space = g_hash_table_new(NULL, NULL);
    memset(copy->recent_processes, 0, sizeof copy->recent_processes);
    for (guint i = 0; i < model->processes->len; i++) {
        PgProcess *process = copy_process(model->processes->pdata[i], &copy->used_bytes);
        g_ptr_array_add(copy->processes, process);
        g_hash_table_insert(copy->processes_by_space, GUINT_TO_POINTER(process->space), process);
    }

    copy->memory.layout = g_array_copy(model->memory.layout);
    if (model->memory.uses)
        copy->memory.uses = pg_table_copy(model->memory.uses, &copy->used_bytes);
    pg_cells_unshare(&copy->memory.frames, &copy->used_bytes);
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        pg_cells_unshare(&copy->memory.swap[device], &copy->used_bytes);
    return copy;
}
