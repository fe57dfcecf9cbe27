#include "lib/model/model.h"

#include <inttypes.h>

#include "lib/model/cells.h"
#include "lib/recording/facts.h"
#include "lib/recording/long_run.h"

const PgProcess *pg_model_process(const PgModel *model, uint32_t space)
{
    const PgProcess *recent =
        model->recent_processes[space % G_N_ELEMENTS(model->recent_processes)];
    if (recent && recent->space == space)
        return recent;
    return g_hash_table_lookup(model->processes_by_space, GUINT_TO_POINTER(space));
}

const PgFile *pg_model_file(const PgModel *model, uint32_t id)
{
    return g_hash_table_lookup(model->files, GUINT_TO_POINTER(id));
}

const PgStack *pg_model_stack(const PgModel *model, uint32_t id)
{
    return g_hash_table_lookup(model->stacks, GUINT_TO_POINTER(id));
}

gboolean pg_model_shows_dates(const PgModel *model)
{
    return model->header->start_wall_ns &&
           pg_run_is_long(model->header, MAX(model->time_ns, model->last_time_ns));
}

char *pg_model_describe_end(const PgModel *model, const PgProcess *process)
{
    return process->ended || !model->has_unread_end ? pg_process_describe_end(process) : NULL;
}

gboolean pg_model_knows_cgroups(const PgModel *model)
{
    for (guint i = 0; i < model->processes->len; i++)
        if (*((const PgProcess *)model->processes->pdata[i])->cgroup)
            return TRUE;
    return FALSE;
}

uint64_t pg_model_live_page_bytes(const PgModel *model)
{
    uint64_t bytes = pg_cells_bytes(&model->memory.frames);
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        bytes += pg_cells_bytes(&model->memory.swap[device]);
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        bytes += process->ended ? 0 : pg_table_bytes(process->pages);
    }
    return bytes;
}

char *pg_model_describe_losses(const PgModel *model)
{
    if (model->losses->len == 0)
        return NULL;
    gboolean exact = model->uncounted_loss_count == 0;
    GString *text = g_string_new(NULL);
    if (model->lost_count)
        g_string_printf(text, "%s%" PRIu64 " ", exact ? "" : "at least ", model->lost_count);
    g_string_append_printf(text, "%s lost while recording",
                           model->lost_count == 1 ? "event was" : "events were");
    if (model->loss_count > 1)
        g_string_append_printf(text, ", in %" PRIu64 " places; the first", model->loss_count);
    g_string_append_printf(text, ": %s", g_array_index(model->losses, PgMilestone, 0).text);
    return g_string_free(text, FALSE);
}

PgTrigger pg_step_trigger(const PgStep *step)
{
    const PgEvent *event = &step->item->event;
    if (step->item->kind == PG_KIND(SWAP_OUT))
        return (PgTrigger){.address = event->address};
    if (step->item->kind == PG_KIND(SWAP_IN) && step->process) {
        PgTrigger fault = step->process->latest_fault;
        if (event->count)
            return fault.cause == PG_CAUSE(SWAP) && !fault.address
                       ? fault
                       : (PgTrigger){.cause = PG_CAUSE(SWAP)};
        unsigned shift = step->model->page_shift;
        if ((fault.address >> shift) - (event->address >> shift) <= event->extra_pages)
            return fault;
    }
    return pg_trigger_of(event);
}

const PgMapping *pg_step_mapping(const PgStep *step)
{
    if (!step->process || !pg_event_has_address(step->item) ||
        pg_is_unplaced_swap_out(step->model, step->item))
        return NULL;
    return pg_process_mapping(step->process, step->item->event.address);
}
