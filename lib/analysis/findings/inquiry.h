/*
 * The state that the parts of the analysis share. inquiry.c sorts each step, and hands it to the
 * part that can explain it. When findings are asked for, each part drafts its own (draft.h).
 */
#pragma once

#include "lib/analysis/findings/account.h"
#include "lib/analysis/findings/demand.h"
#include "lib/analysis/findings/findings.h"

/* What the Size notes of a counted run have said of a process's anonymous memory. */
typedef struct {
    uint64_t time_ns;                 /* This is the time of the latest note, or 0. */
    uint64_t least_pages, most_pages; /* The memory was between these two before that note. */
    uint64_t peak_pages;
    uint64_t new_pages; /* The peak has risen by this much more than faults have explained. */
    Pagein__Release release;
} PgSwing;

/* What the analysis keeps of one address space. The pointers to spells may be NULL. */
struct PgActor {
    const PgProcess *process;
    PgParty *party;
    PgActor *parent;
    uint64_t known_pages; /* The model had this many of its pages after its latest step. */
    uint64_t grown_pages; /* It has gained this much anonymous memory during the run. */
    uint64_t told_pages;  /* Its party has been credited with this much of that. */
    uint64_t peak_pages;  /* This is the most that `grown_pages` has been. */
    uint64_t waited_ns;
    GArray *waits; /* Each PgTickWait has what `waited_ns` was before that tick. It may be NULL. */
    uint64_t wait_tick;
    gboolean was_running; /* It had memory before the run began. */
    gboolean was_killed;

    GArray *growth;      /* See growth.c. */
    uint32_t page_order; /* `growth` covers the pages up to this PgPage.order. */

    PgSwing swing;

    uint64_t cold_until_ns; /* A first read before this time is part of its start. */
    struct PgColdStart *cold_start;
    struct PgChurn *churn;
    struct PgCopying *copying; /* This spell includes the copies that its children make. */
    GQueue sharing_children;   /* These living children were given its pages, the latest last. */
    GList sharing_link;  /* Its `data` is the actor while it is among its parent's such children. */
    PgActor *last_child; /* This is the latest of those children to have ended, or NULL. */
    uint64_t fork_tick;  /* It last forked in this tick. */
    uint32_t fork_counts[2]; /* It forked this often in that tick, and in the one before. */
    uint64_t copied_pages;   /* In the present spell, its own fork has caused this many copies. */
    uint64_t copied_ns;
};

/* Returns how long an actor has waited since the start of the tick in which a time lies. */
uint64_t pg_actor_waited_since(const PgActor *actor, uint64_t time_ns);

/* Notes that an actor has gained anonymous memory, or has given some up. */
void pg_actor_grow(PgInquiry *inquiry, PgActor *actor, int64_t change_pages);

/* A fault, with the time of the stalls inside it taken off. */
typedef struct {
    PgWait wait;
    const PgItem *item;
    gboolean counts;    /* The filter takes it. */
    uint64_t new_pages; /* It is 1 if the process had no page at the address before. */
} PgFault;

struct PgInquiry {
    const PgPass *pass;
    const PgModel *model;
    char *source; /* The run can be read again under this name. It may be NULL. */
    gboolean is_judged;
    guint recalled_count; /* `limits` has had this many of the checkpoint's memory states. */
    GHashTable *actors;   /* by space */
    PgActor *recent_actor;
    GHashTable *stalled_ns; /* This has the stalls inside each thread's present fault, by tid. */
    gboolean has_stalled_threads;
    uint64_t waited_ns[PG_WAIT_CLASS_COUNT];

    /* Only the next item tells whether a fault came from swap, and a batch may end before it. */
    PgFault held_fault;
    PgItem held_item;

    PgDemand *demand;
    struct PgEvictions *evictions;
    struct PgLimits *limits;
    struct PgKills *kills;
    struct PgStalls *stalls;
    GPtrArray *cold_starts;
    GPtrArray *churns;
    GPtrArray *copyings;
};

static inline uint64_t pg_inquiry_bytes(const PgInquiry *inquiry, uint64_t pages)
{
    return pages << inquiry->model->page_shift;
}

/* Tells whether the model's header lists any of `facts`. It lists all that its run holds. */
static inline gboolean pg_inquiry_holds(const PgInquiry *inquiry, PgFacts facts)
{
    return (inquiry->model->header->facts & facts) != 0;
}
