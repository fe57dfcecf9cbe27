#include "lib/analysis/findings/demand.h"

#include <math.h>

#include "lib/analysis/findings/account.h"
#include "lib/recording/facts.h"

#define MIB (1024.0 * 1024.0)

/* A claim falls to 1/e in this many ticks. Growth fades only while nobody is waiting. */
#define CACHE_FADE_TICKS 30.0
#define GROWTH_FADE_TICKS 60.0
#define LEAK_FADE_TICKS 600.0

/* A party is to blame only if its claim is at least this share of the machine's memory. */
#define LOW_BAR 0.10
#define MAX_LOW_BAR_BYTES (1024 * MIB)
/* This share holds for a party that came after the waiting began, or is not the largest. */
#define HIGH_BAR 0.40
/* A leak is too slow to have a claim, so it is blamed once it has this share of the memory. */
#define LEAK_BAR 0.25
/* kswapd frees up to this share of the memory ahead of any demand. */
#define OVERSHOOT_SHARE 0.05

#define IDLE_READER_NS (3 * PG_SECOND_NS)
#define HARMFUL_TICK_NS (PG_TICK_NS / 20)
#define HARM_MEMORY_TICKS 4
#define QUIET_RECLAIM_NS (10 * PG_SECOND_NS)
#define MAX_LISTED 256

struct PgDemand {
    const PgModel *model;
    PgNames *names;
    GPtrArray *parties;
    GHashTable *party_set;
    GPtrArray *listed; /* These are the parties whose demand may matter. */

    uint64_t tick;
    uint64_t calm_tick; /* This clock stands still while reclaim makes threads wait. */
    uint64_t tick_harm_ns;
    uint64_t harmful_tick;

    /* Reclaim has freed this much more than the run's processes were seen to take. */
    double unseen_bytes;
    double tick_growth_bytes;
    uint64_t reclaim_ns;

    /* Demand comes a few pages at a time, so it is passed on to the ranking of pids in lumps. */
    PgParty *lump_party;
    uint32_t lump_pid;
    uint64_t lump_bytes;
};

gboolean pg_cgroup_is_within(const char *cgroup, const char *ancestor)
{
    size_t length = g_str_equal(ancestor, "/") ? 0 : strlen(ancestor);
    return strncmp(cgroup, ancestor, length) == 0 && (!cgroup[length] || cgroup[length] == '/');
}

static guint hash_party(const void *key)
{
    const PgParty *party = key;
    return g_direct_hash(party->name) * 31 + g_direct_hash(party->cgroup);
}

static gboolean is_same_party(const void *left, const void *right)
{
    const PgParty *a = left;
    const PgParty *b = right;
    return a->name == b->name && a->cgroup == b->cgroup;
}

static void end_surge(PgParty *party)
{
    g_clear_pointer(&party->surge.pids.amounts, g_hash_table_unref);
    g_clear_pointer(&party->surge.files.amounts, g_hash_table_unref);
    party->surge = (PgSurge){0};
    party->is_proven = FALSE;
}

static void party_free(void *data)
{
    PgParty *party = data;
    end_surge(party);
    g_array_unref(party->spaces);
    g_free(party);
}

PgDemand *pg_demand_new(const PgModel *model, PgNames *names)
{
    PgDemand *demand = g_new(PgDemand, 1);
    *demand = (PgDemand){.model = model,
                         .names = names,
                         .parties = g_ptr_array_new_with_free_func(party_free),
                         .party_set = g_hash_table_new(hash_party, is_same_party),
                         .listed = g_ptr_array_new()};
    return demand;
}

void pg_demand_free(PgDemand *demand)
{
    g_ptr_array_unref(demand->listed);
    g_hash_table_unref(demand->party_set);
    g_ptr_array_unref(demand->parties);
    g_free(demand);
}

PgParty *pg_demand_party(PgDemand *demand, const char *name, const char *cgroup)
{
    PgParty key = {.name = pg_names_intern(demand->names, name),
                   .cgroup = pg_names_intern(demand->names, cgroup)};
    PgParty *party = g_hash_table_lookup(demand->party_set, &key);
    if (party)
        return party;
    party = g_memdup2(&key, sizeof key);
    party->spaces = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_ptr_array_add(demand->parties, party);
    g_hash_table_add(demand->party_set, party);
    party->number = demand->parties->len;
    return party;
}

PgParty *pg_demand_party_by_number(const PgDemand *demand, uint32_t number)
{
    return number ? demand->parties->pdata[number - 1] : NULL;
}

const GPtrArray *pg_demand_parties(const PgDemand *demand)
{
    return demand->parties;
}

uint64_t pg_demand_memory_bytes(const PgDemand *demand)
{
    return demand->model->memory.frames.cell_count << demand->model->page_shift;
}

/* Returns a share of the memory. Nothing reaches it if the size of the memory is not known. */
static double share_of_memory(const PgDemand *demand, double share)
{
    uint64_t memory_bytes = pg_demand_memory_bytes(demand);
    return memory_bytes ? share * (double)memory_bytes : INFINITY;
}

static double low_bar(const PgDemand *demand)
{
    return MIN(share_of_memory(demand, LOW_BAR), MAX_LOW_BAR_BYTES);
}

gboolean pg_demand_is_harmful(const PgDemand *demand)
{
    return demand->harmful_tick && demand->tick - demand->harmful_tick <= HARM_MEMORY_TICKS;
}

static gboolean is_reclaiming(const PgDemand *demand)
{
    return demand->reclaim_ns && demand->model->time_ns - demand->reclaim_ns < QUIET_RECLAIM_NS;
}

static void begin_tick(PgDemand *demand)
{
    uint64_t tick = demand->model->time_ns / PG_TICK_NS;
    uint64_t passed = tick - demand->tick;
    demand->calm_tick +=
        pg_demand_is_harmful(demand) ? passed - MIN(passed, HARM_MEMORY_TICKS) : passed;
    demand->tick = tick;
    demand->tick_harm_ns = 0;
    demand->unseen_bytes = MAX(demand->unseen_bytes - MAX(demand->tick_growth_bytes, 0), 0);
    demand->tick_growth_bytes = 0;
    if (!is_reclaiming(demand))
        demand->unseen_bytes = 0;
}

/* Brings a party's claims up to date. Once they have faded away, its next demand is a new surge. */
static void fade(PgDemand *demand, PgParty *party)
{
    if (G_LIKELY(party->faded_tick == demand->tick))
        return;
    double kept = exp(-(double)(demand->tick - party->faded_tick) / CACHE_FADE_TICKS);
    party->leak_claim *= exp(-(double)(demand->tick - party->faded_tick) / LEAK_FADE_TICKS);
    party->cache_ceiling = party->cache_claim;
    party->cache_claim *= kept;
    party->fresh_claim *= kept;
    party->growth_claim *=
        exp(-(double)(demand->calm_tick - party->faded_calm_tick) / GROWTH_FADE_TICKS);
    party->previous_tick_bytes = demand->tick == party->faded_tick + 1 ? party->tick_bytes : 0;
    party->tick_bytes = 0;
    party->faded_tick = demand->tick;
    party->faded_calm_tick = demand->calm_tick;
    uint64_t now_ns = demand->model->time_ns;
    if (now_ns - party->filled_ns > PG_SPELL_GAP_NS)
        party->cache_claim = party->fresh_claim = party->cache_ceiling = 0;
    if (MAX(party->cache_claim, party->fresh_claim) + party->growth_claim < low_bar(demand) / 8) {
        end_surge(party);
        party->surge.onset_ns = now_ns;
        party->is_latecomer = pg_demand_is_harmful(demand);
    }
}

static void rank(PgRanking *ranking, const void *key, uint64_t size_bytes)
{
    ranking->amounts = ranking->amounts ?: g_hash_table_new(NULL, NULL);
    uint64_t total_bytes = pg_tally_by_key(ranking->amounts, key, size_bytes);
    if (total_bytes > ranking->leader_bytes) {
        ranking->leader = key;
        ranking->leader_bytes = total_bytes;
    }
}

static void list(PgDemand *demand, PgParty *party)
{
    if (party->is_listed || demand->listed->len >= MAX_LISTED)
        return;
    party->is_listed = TRUE;
    g_ptr_array_add(demand->listed, party);
}

static gboolean is_worth_listing(const PgDemand *demand, const PgParty *party)
{
    return party->cache_claim + party->growth_claim >= MIB ||
           (double)party->held_bytes >= share_of_memory(demand, LEAK_BAR) ||
           demand->model->time_ns - party->filled_ns < IDLE_READER_NS;
}

static void prune(PgDemand *demand)
{
    for (guint i = demand->listed->len; i-- > 0;) {
        PgParty *party = demand->listed->pdata[i];
        fade(demand, party);
        party->is_listed = is_worth_listing(demand, party);
        if (!party->is_listed)
            g_ptr_array_remove_index(demand->listed, i);
    }
}

static void flush_lump(PgDemand *demand)
{
    PgParty *party = g_steal_pointer(&demand->lump_party);
    if (!party)
        return;
    rank(&party->surge.pids, GUINT_TO_POINTER(demand->lump_pid), demand->lump_bytes);
    demand->lump_bytes = 0;
    if (is_worth_listing(demand, party))
        list(demand, party);
}

static void touch(PgDemand *demand, PgParty *party)
{
    if (G_UNLIKELY(demand->model->time_ns / PG_TICK_NS != demand->tick)) {
        flush_lump(demand);
        begin_tick(demand);
        prune(demand);
    }
    if (party)
        fade(demand, party);
}

static void add_to_lump(PgDemand *demand, PgParty *party, uint32_t pid, uint64_t size_bytes)
{
    if (party != demand->lump_party || pid != demand->lump_pid)
        flush_lump(demand);
    demand->lump_party = party;
    demand->lump_pid = pid;
    demand->lump_bytes += size_bytes;
}

/*
 * Memory that was free is taken from nobody, so only demand during reclaim can be to blame. Returns
 * whether this demand is such.
 */
static gboolean push(const PgDemand *demand, PgParty *party, double change_bytes)
{
    party->tick_bytes += change_bytes;
    if (!is_reclaiming(demand))
        return FALSE;
    party->surge.pushed_bytes = MAX(party->surge.pushed_bytes + change_bytes, 0);
    return TRUE;
}

void pg_demand_fill(PgDemand *demand, PgParty *party, const PgFill *fill)
{
    touch(demand, party);
    demand->unseen_bytes = MAX(demand->unseen_bytes - (double)fill->size_bytes, 0);
    /*
     * A party that only fetches back what it has lost is a victim, however much it reads. One that
     * is to blame already keeps its claim that way, as when it reads a large file a second time.
     */
    if (fill->is_return && !party->is_proven)
        return;
    double ceiling = fill->is_return ? MAX(party->cache_ceiling, party->cache_claim)
                                     : share_of_memory(demand, 1);
    party->cache_claim = MIN(party->cache_claim + (double)fill->size_bytes, ceiling);
    party->fresh_claim += fill->is_return ? 0 : (double)fill->size_bytes;
    push(demand, party, (double)fill->size_bytes);
    party->filled_ns = demand->model->time_ns;
    party->surge.filled_bytes += fill->size_bytes;
    party->surge.written_bytes += fill->writes ? fill->size_bytes : 0;
    add_to_lump(demand, party, fill->pid, fill->size_bytes);
    rank(&party->surge.files, fill->file, fill->size_bytes);
}

void pg_demand_unfill(PgDemand *demand, PgParty *party, uint64_t size_bytes)
{
    touch(demand, party);
    party->cache_claim = MAX(party->cache_claim - (double)size_bytes, 0);
}

void pg_demand_ungrow(PgDemand *demand, PgParty *party, uint64_t size_bytes)
{
    touch(demand, party);
    party->growth_claim = MAX(party->growth_claim - (double)size_bytes, 0);
    party->held_bytes -= MIN(party->held_bytes, size_bytes);
    if (push(demand, party, -(double)size_bytes))
        party->leak_claim = MAX(party->leak_claim - (double)size_bytes, 0);
}

void pg_demand_grow(PgDemand *demand, PgParty *party, uint32_t pid, int64_t change_bytes)
{
    touch(demand, party);
    demand->tick_growth_bytes += (double)change_bytes;
    party->growth_claim = MAX(party->growth_claim + (double)change_bytes, 0);
    party->surge.grown_bytes += change_bytes;
    if (push(demand, party, (double)change_bytes))
        party->leak_claim = MAX(party->leak_claim + (double)change_bytes, 0);
    if (change_bytes < 0) {
        party->held_bytes -= MIN(party->held_bytes, -(uint64_t)change_bytes);
        return;
    }
    if (!party->held_bytes)
        party->first_growth_ns = demand->model->time_ns;
    party->held_bytes += change_bytes;
    party->grew_ns = demand->model->time_ns;
    add_to_lump(demand, party, pid, change_bytes);
}

void pg_demand_grow_between(PgDemand *demand, PgParty *party, uint32_t pid, int64_t change_bytes,
                            uint64_t from_ns, uint64_t until_ns)
{
    pg_demand_grow(demand, party, pid, change_bytes);
    if (change_bytes <= 0)
        return;
    party->grew_ns = MIN(until_ns, party->grew_ns);
    party->first_growth_ns = MIN(party->first_growth_ns, MIN(from_ns, party->grew_ns));
    double fade_ns = GROWTH_FADE_TICKS * PG_TICK_NS;
    double kept = exp(-(double)pg_since(until_ns, demand->model->time_ns) / fade_ns) /
                  (1 + (double)pg_since(from_ns, until_ns) / fade_ns);
    party->growth_claim -= (double)change_bytes * (1 - kept);
    if (pg_since(until_ns, demand->model->time_ns) > IDLE_READER_NS)
        push(demand, party, -(double)change_bytes);
}

void pg_demand_see_freed(PgDemand *demand, int64_t size_bytes)
{
    touch(demand, NULL);
    demand->unseen_bytes = MAX(demand->unseen_bytes + (double)size_bytes, 0);
}

void pg_demand_see_reclaim(PgDemand *demand)
{
    touch(demand, NULL);
    gboolean was_reclaiming = is_reclaiming(demand);
    demand->reclaim_ns = demand->model->time_ns;
    if (was_reclaiming)
        return;
    /* Whoever has just taken the last of the free memory has set reclaim off. */
    flush_lump(demand);
    for (guint i = 0; i < demand->listed->len; i++) {
        PgParty *party = demand->listed->pdata[i];
        party->surge.pushed_bytes += MAX(party->tick_bytes + party->previous_tick_bytes, 0);
    }
}

void pg_demand_harm(PgDemand *demand, uint64_t waited_ns)
{
    touch(demand, NULL);
    demand->tick_harm_ns += waited_ns;
    if (demand->tick_harm_ns >= HARMFUL_TICK_NS)
        demand->harmful_tick = demand->tick;
}

static double claim_of(const PgDemand *demand, const PgParty *party)
{
    if (!party || party->surge.pushed_bytes < low_bar(demand) / 16)
        return 0;
    gboolean is_reading = demand->model->time_ns - party->filled_ns < IDLE_READER_NS;
    return party->growth_claim + (is_reading ? party->cache_claim : 0);
}

/* Returns the party that has slowly come to hold much of the memory and still grows, or NULL. */
static PgParty *find_leak(const PgDemand *demand)
{
    PgParty *leak = NULL;
    for (guint i = 0; i < demand->listed->len; i++) {
        PgParty *party = demand->listed->pdata[i];
        gboolean is_growing = party->leak_claim > (double)party->held_bytes / 1000;
        if (is_growing && (double)party->held_bytes >= share_of_memory(demand, LEAK_BAR) &&
            (!leak || party->held_bytes > leak->held_bytes))
            leak = party;
    }
    return leak;
}

/* Returns how much memory has gone to a cause that the run does not show. */
static double unseen_demand(const PgDemand *demand)
{
    double overshoot_bytes = MIN(share_of_memory(demand, OVERSHOOT_SHARE), MAX_LOW_BAR_BYTES);
    return MAX(demand->unseen_bytes - MAX(demand->tick_growth_bytes, 0) - overshoot_bytes, 0);
}

static gboolean sees_all(const PgDemand *demand)
{
    return (demand->model->header->facts & PG_FACT(NEIGHBOURS)) != 0;
}

/* Tells whether what nobody is seen to have taken leaves a party's demand in doubt. */
static gboolean is_in_doubt(const PgDemand *demand, const PgParty *party)
{
    return !party->surge.has_passed_high_bar &&
           party->surge.peak_pushed_bytes < 2 * unseen_demand(demand);
}

/* Decides whether a party is proven now. Returns whether it was proven before, and is no longer. */
static gboolean try_party(const PgDemand *demand, PgParty *party, gboolean is_largest)
{
    double claim = claim_of(demand, party);
    PgSurge *surge = &party->surge;
    surge->peak_pushed_bytes = MAX(surge->peak_pushed_bytes, surge->pushed_bytes);
    surge->has_passed_high_bar |= claim >= share_of_memory(demand, HIGH_BAR);
    gboolean was_proven = party->is_proven;
    /* Where the run may have missed the real cause, only the high bar convicts. */
    party->is_proven |=
        surge->has_passed_high_bar ||
        (is_largest && !party->is_latecomer && sees_all(demand) && claim >= low_bar(demand));
    party->is_proven &= !is_in_doubt(demand, party);
    return was_proven && !party->is_proven;
}

/* Returns whom to blame when no claim is proven. That party may still become so. */
static PgParty *find_suspect(const PgDemand *demand, PgParty *largest)
{
    gboolean may_be_leak =
        sees_all(demand) && unseen_demand(demand) < share_of_memory(demand, OVERSHOOT_SHARE);
    PgParty *leak = may_be_leak ? find_leak(demand) : NULL;
    if (leak && (leak == largest || claim_of(demand, largest) < low_bar(demand) / 4)) {
        leak->is_proven = TRUE;
        return leak;
    }
    return claim_of(demand, largest) > low_bar(demand) / 8 && !is_in_doubt(demand, largest)
               ? largest
               : NULL;
}

PgBlame pg_demand_blame(PgDemand *demand)
{
    touch(demand, NULL);
    flush_lump(demand);
    PgParty *largest = NULL;
    for (guint i = 0; i < demand->listed->len; i++)
        if (claim_of(demand, demand->listed->pdata[i]) > claim_of(demand, largest))
            largest = demand->listed->pdata[i];

    PgBlame blame = {.first_share = 1};
    PgParty **first = &blame.parties[0];
    PgParty *second = NULL;
    for (guint i = 0; i < demand->listed->len; i++) {
        PgParty *party = demand->listed->pdata[i];
        if (try_party(demand, party, party == largest))
            blame.acquitted = party;
        double claim = party->is_proven && claim_of(demand, party) > unseen_demand(demand)
                           ? claim_of(demand, party)
                           : 0;
        if (claim > claim_of(demand, *first)) {
            second = *first;
            *first = party;
        } else if (claim > claim_of(demand, second)) {
            second = party;
        }
    }
    if (!*first) {
        *first = find_suspect(demand, largest);
    } else if (claim_of(demand, second) >= share_of_memory(demand, HIGH_BAR)) {
        blame.parties[1] = second;
        blame.first_share =
            claim_of(demand, *first) / (claim_of(demand, *first) + claim_of(demand, second));
    }
    return blame;
}

PgParty *pg_demand_largest_in(PgDemand *demand, const char *cgroup)
{
    flush_lump(demand);
    PgParty *largest = NULL;
    for (guint i = 0; i < demand->listed->len; i++) {
        PgParty *party = demand->listed->pdata[i];
        if (pg_cgroup_is_within(party->cgroup, cgroup) &&
            pg_party_new_bytes(party) > pg_party_new_bytes(largest))
            largest = party;
    }
    return largest;
}
