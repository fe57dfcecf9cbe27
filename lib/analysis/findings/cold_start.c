#include "lib/analysis/findings/cold_start.h"

#include "lib/analysis/findings/evictions.h"
#include "lib/analysis/findings/remedy.h"

/* A start is over once a process has gone this long without a first read. */
#define WARM_NS (3 * PG_SECOND_NS)
#define MIN_INTENSITY 0.10
#define MIN_FAULTS 4
/* Beyond these sizes, a file that is no program is the input, and reading it is the work itself. */
#define MAX_READ_FILE_BYTES (UINT64_C(4) << 20)
#define MAX_MAPPED_DATA_BYTES (UINT64_C(32) << 20)
#define MAX_GENERATIONS 4
/* A plan saves about this share of the time that a start is held up. See findings.md. */
#define SAVED_SHARE 0.75

/* Related processes that start together, as a compiler's driver and its passes do, share one. */
typedef struct PgColdStart {
    PgAccount account;
    uint64_t start_ns;
    uint64_t fault_count;
    uint64_t fault_ns;
    const PgActor *leader; /* This process began the start. */
    uint64_t held_up_ns;   /* For this long, at least one thread was waiting. */
} ColdStart;

void pg_cold_start_begin(PgActor *actor, uint64_t time_ns)
{
    actor->cold_until_ns = time_ns + WARM_NS;
}

static gboolean is_part_of_start(const PgInquiry *inquiry, const PgWait *wait, gboolean is_fault)
{
    if (!wait->file || wait->actor->was_running ||
        pg_since(wait->waited_ns, wait->end_ns) > wait->actor->cold_until_ns)
        return FALSE;
    if (wait->file->segments->len)
        return TRUE;
    return is_fault
               ? pg_inquiry_bytes(inquiry, pg_evictions_footprint(inquiry->evictions, wait->file)) <
                     MAX_MAPPED_DATA_BYTES
               : wait->file->size_bytes < MAX_READ_FILE_BYTES;
}

static ColdStart *join_or_begin(PgInquiry *inquiry, PgActor *actor)
{
    uint64_t start_ns = actor->process->start_time_ns;
    /* A program's parent is the copy of a process that has called exec. */
    const PgActor *relative = actor->parent;
    for (int i = 0; relative && i < MAX_GENERATIONS; i++, relative = relative->parent)
        if (relative->cold_start &&
            pg_since(relative->cold_start->account.until_ns, start_ns) < WARM_NS &&
            relative->party->cgroup == actor->party->cgroup)
            return relative->cold_start;
    ColdStart *start = NULL;
    pg_spell_at(inquiry->cold_starts, &start, sizeof *start, start_ns);
    start->start_ns = start_ns;
    start->leader = actor;
    /* A driver that was warm itself still joins the starts of its children. */
    PgActor *driver = actor->parent ? actor->parent->parent : NULL;
    if (driver && !driver->was_running && start_ns < driver->cold_until_ns) {
        driver->cold_start = start;
        start->leader = driver;
    }
    return start;
}

void pg_cold_start_charge(PgInquiry *inquiry, const PgWait *wait, gboolean is_fault)
{
    PgActor *actor = wait->actor;
    if (!is_part_of_start(inquiry, wait, is_fault))
        return;
    ColdStart *start = actor->cold_start = actor->cold_start ?: join_or_begin(inquiry, actor);
    actor->cold_until_ns = wait->end_ns + WARM_NS;
    start->held_up_ns += MIN(wait->waited_ns, pg_since(start->account.until_ns, wait->end_ns));
    pg_account_add(&start->account, wait);
    start->fault_count += is_fault ? wait->count : 0;
    start->fault_ns += is_fault ? wait->waited_ns : 0;
}

static void advise(PgDraft *draft, PgFinding *finding, const ColdStart *start)
{
    gboolean has_arguments = pg_remedy_draft(draft, finding, start->leader);
    gboolean has_pages = pg_inquiry_holds(draft->inquiry, PG_FACT(SINGLE_PAGES));
    finding->saving_ns = (uint64_t)(SAVED_SHARE * (double)start->held_up_ns);
    finding->advice = pg_say_that(
        draft,
        "Read those files ahead, with `pagein prefetch make` and `pagein prefetch "
        "run`. That may save "
        "roughly %s%s; `pagein coldstart --plan` measures it.%s%s",
        pg_say_time(draft, finding->saving_ns),
        pg_inquiry_holds(draft->inquiry, PG_FACT(READ_WAITS))
            ? ""
            : ", and more if it also waits inside read(), which this run cannot show",
        draft->inquiry->source || !has_pages ? "" : " Save the run, and put its name for RUN.",
        has_arguments ? ""
        : has_pages   ? " Add the program's arguments to the second command."
                      : " Add the program's arguments to the first and the last command.");
}

void pg_cold_start_draft(PgDraft *draft)
{
    const GPtrArray *starts = draft->inquiry->cold_starts;
    for (guint i = 0; i < starts->len; i++) {
        const ColdStart *start = starts->pdata[i];
        const PgAccount *account = &start->account;
        /* A program that only reads many small files, as grep does, is not waiting for its own. */
        if (start->fault_count < MIN_FAULTS || start->fault_ns < account->waited_ns / 10 ||
            !pg_draft_matters(draft, account, MIN_INTENSITY))
            continue;
        PgFinding *finding = pg_draft_from_account(draft, PG_FINDING_COLD_START, account,
                                                   start->start_ns, account->until_ns);
        gboolean are_many;
        const char *victims = pg_say_victims(draft, finding, &are_many);
        finding->text = pg_say_that(
            draft, "%s, %s waited %s while starting, because %s files were not in the page cache.",
            pg_say_span(draft, finding), victims, pg_say_time(draft, account->waited_ns),
            are_many ? "their" : "its");
        advise(draft, finding, start);
        pg_draft_list_victims(draft, finding);
        uint64_t file_ns;
        const PgFile *file = pg_account_main_file(account, &file_ns);
        guint file_count = g_hash_table_size(account->files);
        PG_EVIDENCE(draft, finding, "There were %s for %s%s.",
                    pg_say_count(draft, account->count, "wait"),
                    file_count == 1 ? ""
                                    : pg_say_that(draft, "%s, of which %s were for ",
                                                  pg_say_count(draft, file_count, "file"),
                                                  pg_say_time(draft, file_ns)),
                    file->path);
    }
}
