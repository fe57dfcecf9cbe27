#include "model/step.h"

#include "model/model.h"

PgTrigger pg_step_trigger(const PgStep *step)
{
    const PgEvent *event = &step->item->event;
    if (step->item->kind == PG_KIND(SWAP_OUT))
        return (PgTrigger){.address = event->address};
    if (step->item->kind == PG_KIND(SWAP_IN) && step->process) {
        PgTrigger fault = step->process->latest_fault;
        unsigned shift = step->model->page_shift;
        if ((fault.address >> shift) - (event->address >> shift) <= event->extra_pages)
            return fault;
    }
    return pg_trigger_of(event);
}

const PgMapping *pg_step_mapping(const PgStep *step)
{
    if (!step->process || !pg_event_has_address(step->item))
        return NULL;
    return pg_process_mapping(step->process, step->item->event.address);
}
