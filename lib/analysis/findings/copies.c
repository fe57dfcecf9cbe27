#include "lib/analysis/findings/copies.h"

#define MIN_COPIED_BYTES (UINT64_C(8) << 20)
/* This much memory is worth a finding, however quickly it was copied. */
#define LARGE_COPIED_BYTES (UINT64_C(16) << 20)
/* Every fork copies a few pages, and a shell or a server forks often. */
#define MIN_BYTES_FOR_EACH_FORK (UINT64_C(4) << 20)
#define MIN_INTENSITY 0.005

typedef struct PgCopying {
    PgAccount account;
    const PgActor *parent;
    const PgActor *main_child; /* More was copied because of this child than of any other. */
    uint64_t main_child_pages;
    guint fork_count;
    uint64_t parent_pages; /* The parent made this many of the copies. */
} Copying;

void pg_copies_fork(PgActor *child)
{
    PgActor *parent = child->parent;
    uint64_t tick = child->process->start_time_ns / PG_TICK_NS;
    if (tick != parent->fork_tick) {
        parent->fork_counts[1] = tick == parent->fork_tick + 1 ? parent->fork_counts[0] : 0;
        parent->fork_counts[0] = 0;
    }
    parent->fork_tick = tick;
    parent->fork_counts[0]++;
    child->sharing_link.data = child;
    g_queue_push_tail_link(&child->parent->sharing_children, &child->sharing_link);
}

void pg_copies_end(PgActor *child)
{
    if (!g_steal_pointer(&child->sharing_link.data))
        return;
    g_queue_unlink(&child->parent->sharing_children, &child->sharing_link);
    child->parent->last_child = child;
}

/* Returns the child that shares the actor's pages. Counted faults may come just after its end. */
static PgActor *sharing_child(const PgInquiry *inquiry, PgActor *actor, uint64_t time_ns)
{
    PgActor *last = actor->last_child;
    if (actor->sharing_children.length || !last || !pg_inquiry_holds(inquiry, PG_FACT(COUNTED)))
        return g_queue_peek_tail(&actor->sharing_children);
    return pg_since(last->process->end_time_ns, time_ns) < PG_SECOND_NS ? last : NULL;
}

/* Returns how many of a parent's copies are due to its latest fork. A count may span many forks. */
static uint64_t share_of_fork(const PgActor *parent, const PgWait *wait)
{
    gboolean has_just_forked = wait->end_ns / PG_TICK_NS <= parent->fork_tick + 2;
    uint64_t fork_count = has_just_forked ? parent->fork_counts[0] + parent->fork_counts[1] : 1;
    return (wait->count + fork_count - 1) / fork_count;
}

gboolean pg_copies_charge(PgInquiry *inquiry, const PgWait *wait)
{
    PgActor *actor = wait->actor;
    PgActor *child = sharing_child(inquiry, actor, wait->end_ns);
    gboolean is_parent = child != NULL;
    if (!is_parent && !actor->sharing_link.data)
        return FALSE;
    PgActor *parent = is_parent ? actor : actor->parent;
    child = child ?: actor;
    Copying *spell = pg_spell_at(inquiry->copyings, &parent->copying, sizeof *spell, wait->end_ns);
    spell->parent = parent;
    if (child->copied_ns < spell->account.from_ns || !spell->fork_count) {
        child->copied_pages = 0;
        spell->fork_count++;
    }
    child->copied_ns = wait->end_ns;
    child->copied_pages += is_parent ? share_of_fork(parent, wait) : wait->count;
    if (child->copied_pages > spell->main_child_pages) {
        spell->main_child = child;
        spell->main_child_pages = child->copied_pages;
    }
    spell->parent_pages += is_parent ? wait->count : 0;
    pg_account_add(&spell->account, wait);
    return TRUE;
}

static void draft_copying(PgDraft *draft, const Copying *spell)
{
    const PgAccount *account = &spell->account;
    uint64_t copied_bytes = pg_inquiry_bytes(draft->inquiry, account->count);
    if (copied_bytes < MIN_COPIED_BYTES ||
        pg_inquiry_bytes(draft->inquiry, spell->main_child_pages) < MIN_BYTES_FOR_EACH_FORK ||
        (copied_bytes < LARGE_COPIED_BYTES && !pg_draft_matters(draft, account, MIN_INTENSITY)))
        return;
    uint64_t onset_ns = pg_account_onset(account);
    uint64_t fork_ns = spell->main_child->process->start_time_ns;
    PgFinding *finding = pg_draft_from_account(
        draft, PG_FINDING_COPY_ON_WRITE, account,
        fork_ns <= onset_ns && fork_ns + PG_MAX_LEAD_NS >= onset_ns ? fork_ns : onset_ns,
        account->until_ns);
    gboolean by_parent = spell->parent_pages >= account->count / 2;
    const PgActor *other = by_parent ? spell->main_child : spell->parent;
    const char *title = pg_process_title(other->process);
    finding->text =
        pg_say_that(draft,
                    "%s, %s spent %s copying %s of memory, by writing to pages that were shared "
                    "with its %s, %s (pid %u).",
                    pg_say_span(draft, finding), pg_say_victims(draft, finding, NULL),
                    pg_say_time(draft, account->waited_ns), pg_say_size(draft, copied_bytes),
                    by_parent ? "child" : "parent", title, other->process->pid);
    finding->advice =
        by_parent ? pg_say_that(draft,
                                "Fork when there are fewer writes, and leave room for %s more "
                                "while the child lives.",
                                pg_say_size(draft, pg_inquiry_bytes(draft->inquiry,
                                                                    spell->main_child_pages)))
                  : "Keep the children from writing to what they inherit, as gc.freeze() does in "
                    "Python, or fork before it is loaded.";
    pg_draft_accuse(
        draft, finding,
        (PgCulprit){other->process->pid, other->party->name, other->party->cgroup, NULL});
    g_array_append_val(finding->spaces, other->process->space);
    pg_draft_list_victims(draft, finding);
    PG_EVIDENCE(draft, finding, "%s were copied after %s; the costliest fork was at %s.",
                pg_say_count(draft, account->count, "page"),
                pg_say_count(draft, spell->fork_count, "fork"),
                pg_say_moment(draft, spell->main_child->process->start_time_ns));
}

void pg_copies_draft(PgDraft *draft)
{
    const GPtrArray *spells = draft->inquiry->copyings;
    for (guint i = 0; i < spells->len; i++)
        draft_copying(draft, spells->pdata[i]);
}
