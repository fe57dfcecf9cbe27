#include "lib/analysis/findings/stalls.h"

#include "lib/analysis/findings/limits.h"
#include "lib/recording/bytes.h"

typedef struct {
    uint32_t pid;
    const char *name; /* This is the thread's name, which is interned. */
    uint32_t tid;
    gboolean has_many_tids;
    uint64_t waited_ns;
} Holder;

#define MAX_HOLDERS 16

typedef struct {
    PgAccount account;
    Pagein__StallKind kind;
    const char *cgroup;
    const PgActor *actor;        /* This is the process whose lock was awaited. */
    Holder holders[MAX_HOLDERS]; /* The threads of one process and one name share an entry. */
} StallSpell;

struct PgStalls {
    GPtrArray *spells;
    /* Compaction has one open spell, throttling one for each cgroup, and locks one for each actor.
     */
    GHashTable *open;
};

PgStalls *pg_stalls_new(void)
{
    PgStalls *stalls = g_new(PgStalls, 1);
    *stalls = (PgStalls){pg_spells_new(), g_hash_table_new(NULL, NULL)};
    return stalls;
}

void pg_stalls_free(PgStalls *stalls)
{
    g_hash_table_unref(stalls->open);
    g_ptr_array_unref(stalls->spells);
    g_free(stalls);
}

static void charge_holder(PgInquiry *inquiry, StallSpell *spell, const Pagein__Stall *note)
{
    g_autofree char *text = pg_bytes_dup(note->holder_name);
    const char *name = pg_names_intern(inquiry->pass->names, text);
    Holder *place = spell->holders;
    for (Holder *holder = spell->holders; holder < spell->holders + MAX_HOLDERS; holder++) {
        if (holder->pid == note->holder_pid && holder->name == name) {
            holder->has_many_tids |= holder->tid != note->holder_tid;
            holder->waited_ns += note->duration_ns;
            return;
        }
        place = holder->waited_ns < place->waited_ns ? holder : place;
    }
    *place = (Holder){note->holder_pid, name, note->holder_tid, FALSE, note->duration_ns};
}

void pg_stalls_charge(PgInquiry *inquiry, const PgWait *wait, const Pagein__Stall *note)
{
    PgStalls *stalls = inquiry->stalls;
    const char *cgroup = wait->actor->party->cgroup;
    void *key = note->kind == PG_STALL(LOCK)       ? (void *)wait->actor
                : note->kind == PG_STALL(THROTTLE) ? (void *)cgroup
                                                   : NULL;
    StallSpell *spell = g_hash_table_lookup(stalls->open, key);
    /* One stall can be longer than the gap between two spells, so its start is what counts. */
    pg_spell_at(stalls->spells, &spell, sizeof *spell, pg_since(wait->waited_ns, wait->end_ns));
    g_hash_table_insert(stalls->open, key, spell);
    spell->kind = note->kind;
    spell->cgroup = cgroup;
    spell->actor = wait->actor;
    pg_account_add(&spell->account, wait);
    if (note->holder_pid)
        charge_holder(inquiry, spell, note);
}

static void explain_compaction(PgDraft *draft, PgFinding *finding)
{
    finding->text = pg_say_that(
        draft, "%s in compaction, moving pages about to make room for huge ones.", finding->text);
    finding->advice = "Write defer or defer+madvise to /sys/kernel/mm/transparent_hugepage/defrag, "
                      "and ask for huge pages only where they pay.";
}

static void explain_throttling(PgDraft *draft, PgFinding *finding, const StallSpell *spell)
{
    PgLimit limit =
        pg_limits_above(draft->inquiry->limits, spell->cgroup, finding->from_ns, finding->until_ns);
    if (!limit.cgroup || !g_str_equal(limit.setting, "memory.high")) {
        finding->text = pg_say_that(
            draft, "%s to throttling, for being above a cgroup's memory.high.", finding->text);
        finding->advice =
            "Raise that memory.high, or allow swap, so that the kernel can get below it.";
        return;
    }
    finding->text = pg_say_that(draft,
                                "%s to throttling. The cgroup %s was above its memory.high of %s, "
                                "and reclaim could not bring it down.",
                                finding->text, limit.cgroup, pg_say_size(draft, limit.size_bytes));
    finding->advice = pg_say_that(
        draft,
        "Raise the memory.high of %s, or allow it swap, so that the kernel can get below it.",
        limit.cgroup);
    pg_draft_accuse(draft, finding, (PgCulprit){.cgroup = limit.cgroup});
    if (limit.set_ns)
        PG_EVIDENCE(draft, finding, "The limit was lowered at %s.",
                    pg_say_moment(draft, limit.set_ns));
    pg_draft_cite_pressure(draft, finding, limit.cgroup);
}

static void explain_lock(PgDraft *draft, PgFinding *finding, const StallSpell *spell)
{
    const Holder *main = spell->holders;
    uint64_t known_ns = 0;
    for (const Holder *holder = spell->holders; holder < spell->holders + MAX_HOLDERS; holder++) {
        main = holder->waited_ns > main->waited_ns ? holder : main;
        known_ns += holder->waited_ns;
    }
    finding->text =
        pg_say_that(draft, "%s waiting for the lock of its address space.", finding->text);
    finding->advice =
        "Make fewer calls of mmap(), munmap(), mprotect() and fork() while other threads run.";
    if (known_ns < finding->waited_ns)
        PG_EVIDENCE(
            draft, finding,
            "For %s of that, the holder is not known. The kernel does not keep track of readers.",
            pg_say_time(draft, finding->waited_ns - known_ns));
    if (main->waited_ns < finding->waited_ns / 5 * 2)
        return;
    const PgProcess *process = spell->actor->process;
    gboolean is_own = main->pid == process->pid;
    const char *holder = !is_own ? pg_say_that(draft, "%s (pid %u)", main->name, main->pid)
                         : main->has_many_tids
                             ? pg_say_that(draft, "Its threads named %s", main->name)
                             : pg_say_that(draft, "Its thread %s (tid %u)", main->name, main->tid);
    finding->text = pg_say_that(draft, "%s %s held the lock for %s of that.", finding->text, holder,
                                pg_say_time(draft, main->waited_ns));
    if (!is_own)
        finding->advice = pg_say_that(
            draft, "Stop %s from working on this process's memory, or make it do so less often.",
            main->name);
    pg_draft_accuse(draft, finding,
                    (PgCulprit){main->pid, is_own ? spell->actor->party->name : main->name,
                                is_own ? spell->cgroup : NULL, NULL});
}

void pg_stalls_draft(PgDraft *draft)
{
    const GPtrArray *spells = draft->inquiry->stalls->spells;
    for (guint i = 0; i < spells->len; i++) {
        const StallSpell *spell = spells->pdata[i];
        const PgAccount *account = &spell->account;
        if (!pg_draft_matters(draft, account, PG_MIN_STALL_INTENSITY))
            continue;
        PgFinding *finding = pg_draft_from_account(draft, PG_FINDING_STALL, account,
                                                   pg_account_onset(account), account->until_ns);
        finding->text = pg_say_that(draft, "%s, %s lost %s", pg_say_span(draft, finding),
                                    pg_say_victims(draft, finding, NULL),
                                    pg_say_time(draft, account->waited_ns));
        pg_draft_list_stalls(draft, finding, account);
        if (spell->kind == PG_STALL(COMPACTION))
            explain_compaction(draft, finding);
        else if (spell->kind == PG_STALL(THROTTLE))
            explain_throttling(draft, finding, spell);
        else
            explain_lock(draft, finding, spell);
    }
}
