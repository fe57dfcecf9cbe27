#include "lib/analysis/findings/counted.h"

#include "lib/analysis/findings/churn.h"
#include "lib/analysis/findings/copies.h"
#include "lib/analysis/findings/growth.h"

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)
#define MOST_BYTES (UINT64_C(1) << 50)
/* The faults that made a process grow are counted within this time of its Size note. */
#define LATE_NS PG_SECOND_NS

static uint64_t pages_of(const PgInquiry *inquiry, uint64_t size_bytes)
{
    return MIN(size_bytes, MOST_BYTES) >> inquiry->model->page_shift;
}

void pg_counted_see_size(PgInquiry *inquiry, PgActor *actor, const Pagein__Size *note)
{
    uint64_t now_ns = inquiry->model->time_ns;
    PgSwing *swing = &actor->swing;
    uint64_t pages = pages_of(inquiry, note->anonymous_bytes);
    int64_t change_pages = CLAMP(note->grown_bytes, -(int64_t)MOST_BYTES, (int64_t)MOST_BYTES) /
                           (int64_t)pg_inquiry_bytes(inquiry, 1);
    if (!swing->time_ns) {
        swing->peak_pages = MAX((int64_t)pages - change_pages, 0);
        actor->was_running |= swing->peak_pages && !actor->process->origin;
    }
    if (now_ns - swing->time_ns > LATE_NS)
        swing->new_pages = 0;
    swing->time_ns = now_ns;
    swing->least_pages = pg_since(pages_of(inquiry, note->dip_bytes), pages);
    swing->most_pages = pages + pages_of(inquiry, note->rise_bytes);
    swing->new_pages += pg_since(swing->peak_pages, swing->most_pages);
    swing->peak_pages = MAX(swing->peak_pages, swing->most_pages);
    swing->release = note->release ?: swing->release;
    int64_t fall_pages = MIN(change_pages - (int64_t)(pages - swing->least_pages), 0);
    pg_growth_resize(actor, now_ns, fall_pages);
    pg_growth_resize(actor, now_ns, change_pages - fall_pages);
    if (note->ip)
        pg_growth_mark(actor, &(PgGrowthRun){now_ns, note->ip, note->stack, .is_growth = TRUE});
    pg_actor_grow(inquiry, actor, change_pages);
}

static void see_fresh_memory(PgInquiry *inquiry, const PgFault *faults, uint64_t pages_each)
{
    const PgEvent *event = &faults->item->event;
    PgActor *actor = faults->wait.actor;
    PgSwing *swing = &actor->swing;
    uint64_t pages = event->count * pages_each;
    uint64_t new_pages = MIN(pages, swing->new_pages);
    swing->new_pages -= new_pages;
    PgWait again = faults->wait;
    again.count = (pages - new_pages) / pages_each;
    again.waited_ns = again.count * event->latency_ns;
    if (faults->counts && again.count && swing->release)
        pg_churn_charge_swing(inquiry, &again, again.count * pages_each);
}

void pg_counted_see_faults(PgInquiry *inquiry, const PgFault *faults)
{
    const PgEvent *event = &faults->item->event;
    PgActor *actor = faults->wait.actor;
    if (!pg_access_writes(event->access) || actor->process->ended)
        return;
    if (event->cause == PG_CAUSE(ZERO) || event->cause == PG_CAUSE(HUGE)) {
        see_fresh_memory(inquiry, faults,
                         event->cause == PG_CAUSE(HUGE) ? pages_of(inquiry, HUGE_PAGE_BYTES) : 1);
    } else if (event->cause == PG_CAUSE(COPY) && faults->counts &&
               pg_copies_charge(inquiry, &faults->wait)) {
        /* A copy takes memory, though the process's size stays the same. */
        pg_actor_grow(inquiry, actor, event->count);
    }
}
