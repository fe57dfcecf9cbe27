#include "lib/analysis/findings/account.h"

#include "lib/analysis/findings/inquiry.h"
#include "lib/base/compare.h"

#define NEGLIGIBLE_NS 1000000

static PgLoser *loser_of(PgAccount *account, const PgActor *actor)
{
    if (account->recent_loser && account->recent_loser->actor == actor)
        return account->recent_loser;
    if (!account->losers) {
        account->losers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        account->ticks = g_array_new(FALSE, FALSE, sizeof(PgTickWait));
    }
    PgLoser *loser = g_hash_table_lookup(account->losers, actor);
    if (!loser) {
        loser = g_new(PgLoser, 1);
        *loser = (PgLoser){.actor = actor, .cgroup = actor->party->cgroup};
        g_hash_table_insert(account->losers, (void *)actor, loser);
    }
    return account->recent_loser = loser;
}

static void cover(PgAccount *account, uint64_t from_ns, uint64_t until_ns)
{
    account->from_ns = account->losers ? MIN(account->from_ns, from_ns) : from_ns;
    account->until_ns = MAX(account->until_ns, until_ns);
}

static void add_to_tick(GArray *ticks, PgTickWait more)
{
    if (ticks->len && g_array_index(ticks, PgTickWait, ticks->len - 1).tick >= more.tick)
        g_array_index(ticks, PgTickWait, ticks->len - 1).waited_ns += more.waited_ns;
    else
        g_array_append_val(ticks, more);
}

static void add_to_file(PgAccount *account, const PgFile *file, uint64_t waited_ns)
{
    account->files = account->files ?: g_hash_table_new(NULL, NULL);
    pg_tally_by_key(account->files, file, waited_ns);
}

void pg_account_add(PgAccount *account, const PgWait *wait)
{
    cover(account, pg_since(wait->waited_ns, wait->end_ns), wait->end_ns);
    loser_of(account, wait->actor)->waited_ns += wait->waited_ns;
    account->waited_ns += wait->waited_ns;
    account->by_class_ns[wait->class] += wait->waited_ns;
    account->count += wait->count;
    account->longest_ns =
        MAX(account->longest_ns, wait->count > 1 ? wait->waited_ns / wait->count : wait->waited_ns);
    add_to_tick(account->ticks, (PgTickWait){wait->end_ns / PG_TICK_NS, wait->waited_ns});
    if (wait->file)
        add_to_file(account, wait->file, wait->waited_ns);
}

void pg_account_add_rereads(PgAccount *account, const PgActor *actor, uint64_t pages,
                            uint64_t time_ns)
{
    cover(account, time_ns, time_ns);
    loser_of(account, actor)->reread_pages += pages;
    account->reread_pages += pages;
}

static int compare_ticks(const void *left, const void *right)
{
    return PG_COMPARE(((const PgTickWait *)left)->tick, ((const PgTickWait *)right)->tick);
}

void pg_account_merge(PgAccount *account, const PgAccount *other)
{
    if (!other->losers)
        return;
    cover(account, other->from_ns, other->until_ns);
    GHashTableIter each;
    void *key;
    void *value;
    for (g_hash_table_iter_init(&each, other->losers);
         g_hash_table_iter_next(&each, &key, &value);) {
        const PgLoser *more = value;
        PgLoser *loser = loser_of(account, key);
        loser->cgroup = more->cgroup;
        loser->waited_ns += more->waited_ns;
        loser->reread_pages += more->reread_pages;
    }
    if (other->files)
        for (g_hash_table_iter_init(&each, other->files);
             g_hash_table_iter_next(&each, &key, &value);)
            add_to_file(account, key, GPOINTER_TO_SIZE(value));
    account->waited_ns += other->waited_ns;
    for (PgWaitClass class = 0; class < PG_WAIT_CLASS_COUNT; class ++)
        account->by_class_ns[class] += other->by_class_ns[class];
    account->count += other->count;
    account->longest_ns = MAX(account->longest_ns, other->longest_ns);
    account->reread_pages += other->reread_pages;

    g_autoptr(GArray) all =
        g_array_append_vals(account->ticks, other->ticks->data, other->ticks->len);
    g_array_sort(all, compare_ticks);
    account->ticks = g_array_new(FALSE, FALSE, sizeof(PgTickWait));
    for (guint i = 0; i < all->len; i++)
        add_to_tick(account->ticks, g_array_index(all, PgTickWait, i));
}

void pg_account_clear(PgAccount *account)
{
    g_clear_pointer(&account->losers, g_hash_table_unref);
    g_clear_pointer(&account->files, g_hash_table_unref);
    g_clear_pointer(&account->ticks, g_array_unref);
    *account = (PgAccount){0};
}

uint64_t pg_account_waited_until(const PgAccount *account, uint64_t until_ns)
{
    uint64_t waited_ns = 0;
    for (guint i = 0; account->ticks && i < account->ticks->len; i++) {
        const PgTickWait *tick = &g_array_index(account->ticks, PgTickWait, i);
        waited_ns += tick->tick <= until_ns / PG_TICK_NS ? tick->waited_ns : 0;
    }
    return waited_ns;
}

uint64_t pg_account_onset(const PgAccount *account)
{
    /* That is at the first tick with a tenth of the waiting that a tick has on average. */
    guint first = 0;
    if (!account->count)
        return account->from_ns;
    const PgTickWait *ticks = (const PgTickWait *)account->ticks->data;
    while (first + 1 < account->ticks->len &&
           ticks[first].waited_ns < account->waited_ns / account->ticks->len / 10)
        first++;
    return first ? MAX(ticks[first].tick * PG_TICK_NS, account->from_ns) : account->from_ns;
}

uint64_t pg_account_time_of_share(const PgAccount *account, double share)
{
    uint64_t waited_ns = 0;
    for (guint i = 0; account->ticks && i < account->ticks->len; i++) {
        const PgTickWait *tick = &g_array_index(account->ticks, PgTickWait, i);
        waited_ns += tick->waited_ns;
        if ((double)waited_ns >= share * (double)account->waited_ns)
            return MIN((tick->tick + 1) * PG_TICK_NS - 1, account->until_ns);
    }
    return account->until_ns;
}

double pg_account_intensity(const PgAccount *account)
{
    if (!account->count)
        return 0;
    /* A long tail of rare waits must not water down the time in which it was bad. */
    uint64_t until_ns = pg_account_time_of_share(account, 0.8);
    guint tick_count =
        PG_FIRST_WHERE(i, account->ticks->len,
                       g_array_index(account->ticks, PgTickWait, i).tick > until_ns / PG_TICK_NS);
    uint64_t active_ns = MIN(tick_count * PG_TICK_NS, pg_since(account->from_ns, until_ns));
    return (double)pg_account_waited_until(account, until_ns) / (double)MAX(active_ns, 1);
}

const PgFile *pg_account_main_file(const PgAccount *account, uint64_t *waited_ns)
{
    const PgFile *main = NULL;
    *waited_ns = 0;
    if (!account->files)
        return NULL;
    GHashTableIter each;
    void *file;
    void *value;
    for (g_hash_table_iter_init(&each, account->files);
         g_hash_table_iter_next(&each, &file, &value);) {
        if (!main || (PG_COMPARE(GPOINTER_TO_SIZE(value), *waited_ns)
                          ?: PG_COMPARE(main->id, ((const PgFile *)file)->id)) > 0) {
            main = file;
            *waited_ns = GPOINTER_TO_SIZE(value);
        }
    }
    return main;
}

void *pg_spell_at(GPtrArray *spells, void *open, size_t size_bytes, uint64_t time_ns)
{
    PgAccount **spell = open;
    if (*spell && pg_since((*spell)->until_ns, time_ns) < PG_SPELL_GAP_NS)
        return *spell;
    if (*spell && (*spell)->waited_ns < NEGLIGIBLE_NS) {
        pg_account_clear(*spell);
        memset(*spell, 0, size_bytes);
    } else {
        *spell = g_malloc0(size_bytes);
        g_ptr_array_add(spells, *spell);
    }
    (*spell)->from_ns = (*spell)->until_ns = time_ns;
    return *spell;
}

static void spell_free(void *spell)
{
    pg_account_clear(spell);
    g_free(spell);
}

GPtrArray *pg_spells_new(void)
{
    return g_ptr_array_new_with_free_func(spell_free);
}
