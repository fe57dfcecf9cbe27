#include "viewer/data/ledger.h"

#include <string.h>

#include "lib/base/compare.h"
#include "lib/recording/counts.h"

#define MAX_SLICES 4096

typedef struct {
    const PgProcess *process;
    uint64_t pages;
    uint64_t waited_ns;
    /* These totals of the process came from a checkpoint, and are not of this part of the run. */
    uint64_t restored_totals[PG_KIND_COUNT];
    GArray *samples;
    guint first_mapping_count; /* The process had this many mappings at its first item. */
    GArray *births; /* This has the position at which each later mapping of the process was made. */
} Account;

struct Ledger {
    const PgModel *head;
    GHashTable *accounts; /* Account, by space */
    Account *recent;
    uint64_t position;
    uint64_t start_ns;
    unsigned slice_shift;
    uint64_t pages; /* This counts the resident and swapped pages of all processes. */
    uint64_t most_pages;
    uint64_t fullest_time_ns;
    uint64_t fault_time_ns; /* This is the time of the last fault since the last sample, or 0. */
};

static void account_free(void *data)
{
    Account *account = data;
    g_array_unref(account->samples);
    g_array_unref(account->births);
    g_free(account);
}

static void *start(const PgPass *pass)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->head = pass->model;
    ledger->accounts = g_hash_table_new_full(NULL, NULL, NULL, account_free);
    return ledger;
}

static void ledger_free(void *data)
{
    Ledger *ledger = data;
    g_hash_table_unref(ledger->accounts);
    g_free(ledger);
}

static Account *find(const Ledger *ledger, uint32_t space)
{
    return g_hash_table_lookup(ledger->accounts, GUINT_TO_POINTER(space));
}

static Account *account_of(Ledger *ledger, const PgStep *step)
{
    const PgProcess *process = step->process;
    if (ledger->recent && ledger->recent->process == process)
        return ledger->recent;
    if (!ledger->recent)
        ledger->start_ns = step->item->time_ns;
    Account *account = find(ledger, process->space);
    if (!account) {
        account = g_new0(Account, 1);
        account->process = process;
        memcpy(account->restored_totals, process->totals, sizeof account->restored_totals);
        if (pg_kind_is_event(step->item->kind))
            account->restored_totals[step->item->kind] -= pg_event_amount(step->item, step->weight);
        account->samples = g_array_new(FALSE, FALSE, sizeof(Sample));
        account->births = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        g_hash_table_insert(ledger->accounts, GUINT_TO_POINTER(process->space), account);
    }
    return ledger->recent = account;
}

static uint64_t slice_of(const Ledger *ledger, uint64_t time_ns)
{
    return (time_ns - ledger->start_ns) >> ledger->slice_shift;
}

static void thin(void *space G_GNUC_UNUSED, void *account, void *ledger)
{
    GArray *array = ((Account *)account)->samples;
    Sample *samples = (Sample *)array->data;
    guint kept = 0;
    for (guint i = 0; i < array->len; i++)
        if (i + 1 == array->len ||
            slice_of(ledger, samples[i].time_ns) != slice_of(ledger, samples[i + 1].time_ns))
            samples[kept++] = samples[i];
    ((Account *)account)->samples =
        g_array_append_vals(g_array_sized_new(FALSE, FALSE, sizeof(Sample), kept), samples, kept);
    g_array_unref(array);
}

/* Returns whether the next item's sample would only replace this item's. */
static gboolean is_superseded(const Ledger *ledger, const PgItem *item, const PgItem *next)
{
    return next && next->space == item->space && pg_kind_is_event(item->kind) &&
           pg_kind_is_event(next->kind) &&
           slice_of(ledger, next->time_ns) == slice_of(ledger, item->time_ns);
}

static void take_sample(Ledger *ledger, Account *account, const PgItem *item)
{
    const PgProcess *process = account->process;
    if (slice_of(ledger, item->time_ns) >= MAX_SLICES) {
        while (slice_of(ledger, item->time_ns) >= MAX_SLICES)
            ledger->slice_shift++;
        g_hash_table_foreach(ledger->accounts, thin, ledger);
    }
    GArray *samples = account->samples;
    if (samples->len == 0 ||
        slice_of(ledger, g_array_index(samples, Sample, samples->len - 1).time_ns) !=
            slice_of(ledger, item->time_ns))
        g_array_set_size(samples, samples->len + 1);

    uint64_t events[PG_KIND_COUNT];
    for (Pagein__Kind kind = 0; kind < PG_KIND_COUNT; kind++)
        events[kind] = process->totals[kind] - account->restored_totals[kind];
    g_array_index(samples, Sample, samples->len - 1) = (Sample){
        .time_ns = item->time_ns,
        .tallies[TALLY_PAGE_INS] =
            events[PG_KIND(TOUCH)] + events[PG_KIND(MINOR)] + events[PG_KIND(MAJOR)],
        .tallies[TALLY_MAJORS] = events[PG_KIND(MAJOR)],
        .tallies[TALLY_SWAP_INS] = events[PG_KIND(SWAP_IN)],
        .tallies[TALLY_SWAP_OUTS] = events[PG_KIND(SWAP_OUT)],
        .tallies[TALLY_WAITED_NS] = account->waited_ns,
        .tallies[TALLY_READ_PAGES] = events[PG_KIND(CACHE_ADD)],
        .tallies[TALLY_RESIDENT] = process->ended ? 0 : pg_model_held_pages(ledger->head, process),
        .tallies[TALLY_SWAPPED] = process->ended ? 0 : process->pages_by_state[PG_PAGE_SWAPPED],
    };

    const uint64_t *tallies = g_array_index(samples, Sample, samples->len - 1).tallies;
    ledger->pages -= account->pages;
    account->pages = tallies[TALLY_RESIDENT] + tallies[TALLY_SWAPPED];
    ledger->pages += account->pages;
    ledger->most_pages = MAX(ledger->most_pages, ledger->pages);
    if (ledger->fault_time_ns && ledger->pages >= ledger->most_pages - ledger->most_pages / 32)
        ledger->fullest_time_ns = ledger->fault_time_ns;
    ledger->fault_time_ns = 0;
}

static void on_step(void *data, const PgStep *step)
{
    Ledger *ledger = data;
    const PgItem *item = step->item;
    uint64_t position = ledger->position++;
    if (!step->process || item->kind == PG_KIND(BLOCK))
        return;
    Account *account = account_of(ledger, step);
    account->waited_ns += step->weight * pg_item_waited_ns(item);
    if (pg_kind_is_fault(item->kind))
        ledger->fault_time_ns = item->time_ns;
    if (account->samples->len && is_superseded(ledger, item, step->next))
        return;
    if (account->samples->len == 0)
        account->first_mapping_count = pg_address_space_mapping_count(step->process->mappings);
    else if (step->changes & PG_CHANGED_ADDRESSES)
        while (account->first_mapping_count + account->births->len <
               pg_address_space_mapping_count(step->process->mappings))
            g_array_append_val(account->births, position);
    take_sample(ledger, account, item);
}

/* An event on a frame can take pages from a process that has no event of its own for long. */
static void on_page_changed(void *data, const PgProcess *process, PgPage before, PgPage after)
{
    Ledger *ledger = data;
    const PgStep *step = &ledger->head->step;
    Account *account = process != step->process && before.state != after.state
                           ? find(ledger, process->space)
                           : NULL;
    if (account)
        take_sample(ledger, account, step->item);
}

const PgAnalysis ledger_analysis = {
    .start = start, .observe = on_step, .page_changed = on_page_changed, .free = ledger_free};

uint64_t ledger_position(const Ledger *ledger)
{
    return ledger->position;
}

uint64_t ledger_fullest_time_ns(const Ledger *ledger)
{
    return ledger->pages < ledger->most_pages / 8 ? ledger->fullest_time_ns : 0;
}

const GArray *ledger_samples(const Ledger *ledger, uint32_t space)
{
    const Account *account = find(ledger, space);
    return account ? account->samples : NULL;
}

Sample ledger_sample(const Ledger *ledger, uint32_t space, uint64_t time_ns)
{
    const Account *account = find(ledger, space);
    guint count = account
                      ? PG_FIRST_WHERE(i, account->samples->len,
                                       g_array_index(account->samples, Sample, i).time_ns > time_ns)
                      : 0;
    return count ? g_array_index(account->samples, Sample, count - 1) : (Sample){0};
}

const PgMapping *ledger_mapping(const Ledger *ledger, uint32_t space, uint64_t address,
                                uint64_t position)
{
    const PgProcess *process = pg_model_process(ledger->head, space);
    const Account *account = find(ledger, space);
    const PgMapping *now = process ? pg_process_mapping(process, address) : NULL;
    if (!account)
        return now;
    guint count = account->first_mapping_count +
                  PG_FIRST_WHERE(i, account->births->len,
                                 g_array_index(account->births, uint64_t, i) > position);
    if (now && now->index < count)
        return now;
    while (count-- > 0) {
        const PgMapping *mapping = pg_address_space_mapping(process->mappings, count);
        if (address - mapping->start < mapping->size_bytes)
            return mapping;
    }
    return NULL;
}
