#include "lib/analysis/findings/churn.h"

#define MIN_INTENSITY 0.10
#define MIN_BYTES (UINT64_C(32) << 20)
/* The same memory must have been faulted in this many times over. */
#define MIN_ROUNDS 4

typedef enum {
    BY_BREAK,
    BY_MUNMAP,
    BY_MADVISE,
    WAY_COUNT
} Way;

typedef struct PgChurn {
    PgAccount account;
    const PgActor *actor;
    uint64_t pages;
    uint64_t least_pages; /* The process's anonymous memory stayed between these two. */
    uint64_t most_pages;
    uint64_t released_pages[WAY_COUNT];
} Churn;

static Churn *charge(PgInquiry *inquiry, const PgWait *wait, uint64_t pages, uint64_t least_pages,
                     uint64_t most_pages)
{
    PgActor *actor = wait->actor;
    Churn *churn = pg_spell_at(inquiry->churns, &actor->churn, sizeof *churn, wait->end_ns);
    churn->least_pages = churn->actor ? MIN(churn->least_pages, least_pages) : least_pages;
    churn->most_pages = MAX(churn->most_pages, most_pages);
    churn->actor = actor;
    churn->pages += pages;
    pg_account_add(&churn->account, wait);
    return churn;
}

void pg_churn_charge(PgInquiry *inquiry, const PgWait *wait, uint64_t pages)
{
    charge(inquiry, wait, pages, wait->actor->grown_pages, wait->actor->grown_pages + pages);
}

void pg_churn_charge_swing(PgInquiry *inquiry, const PgWait *wait, uint64_t pages)
{
    const PgSwing *swing = &wait->actor->swing;
    Way way = swing->release == PAGEIN__RELEASE__RELEASE_BREAK   ? BY_BREAK
              : swing->release == PAGEIN__RELEASE__RELEASE_UNMAP ? BY_MUNMAP
                                                                 : BY_MADVISE;
    charge(inquiry, wait, pages, swing->least_pages, swing->most_pages)->released_pages[way] +=
        pages;
}

void pg_churn_see_release(PgActor *actor, const PgStep *step, uint64_t pages)
{
    Way way = pg_item_note(step->item, PG_NOTE(FORGET)) ? BY_MADVISE
              : step->vacated->kind == PG_MAPPING_HEAP  ? BY_BREAK
                                                        : BY_MUNMAP;
    if (actor->churn)
        actor->churn->released_pages[way] += pages;
}

static void draft_churn(PgDraft *draft, const Churn *churn)
{
    static const struct {
        const char *words;
        const char *advice;
    } ways[WAY_COUNT] = {
        [BY_BREAK] = {"by shrinking the heap", "Have the allocator keep the memory: for glibc, set "
                                               "MALLOC_TRIM_THRESHOLD_=1073741824."},
        [BY_MUNMAP] = {"by munmap()",
                       "Use the buffers again, or have the allocator keep them: for glibc, set "
                       "MALLOC_MMAP_MAX_=0 and MALLOC_TRIM_THRESHOLD_=1073741824."},
        [BY_MADVISE] = {"by madvise(), or by mapping over it",
                        "Have the allocator keep the memory for longer, as with jemalloc's "
                        "dirty_decay_ms or glibc's MALLOC_TRIM_THRESHOLD_."},
    };
    const PgAccount *account = &churn->account;
    uint64_t swing_pages = churn->most_pages - churn->least_pages;
    uint64_t size_bytes = pg_inquiry_bytes(draft->inquiry, churn->pages);
    if (size_bytes < MIN_BYTES || churn->pages < MIN_ROUNDS * swing_pages ||
        !pg_draft_matters(draft, account, MIN_INTENSITY))
        return;
    Way main = BY_BREAK;
    for (Way way = 0; way < WAY_COUNT; way++)
        main = churn->released_pages[way] > churn->released_pages[main] ? way : main;

    const PgActor *actor = churn->actor;
    PgFinding *finding = pg_draft_from_account(draft, PG_FINDING_CHURN, account,
                                               pg_account_onset(account), account->until_ns);
    finding->text = pg_say_that(draft,
                                "%s, %s spent %s faulting in memory that it had just given back "
                                "%s. It faulted in %s, though its size changed by only %s.",
                                pg_say_span(draft, finding), actor->party->name,
                                pg_say_time(draft, account->waited_ns), ways[main].words,
                                pg_say_size(draft, size_bytes),
                                pg_say_size(draft, pg_inquiry_bytes(draft->inquiry, swing_pages)));
    finding->advice = ways[main].advice;
    pg_draft_accuse(
        draft, finding,
        (PgCulprit){actor->process->pid, actor->party->name, actor->party->cgroup, NULL});
    PG_EVIDENCE(draft, finding,
                "There were %s, in pid %u. `pagein report --by stack` shows their code.",
                pg_say_count(draft, account->count, "such fault"), actor->process->pid);
}

void pg_churn_draft(PgDraft *draft)
{
    const GPtrArray *spells = draft->inquiry->churns;
    for (guint i = 0; i < spells->len; i++)
        draft_churn(draft, spells->pdata[i]);
}
