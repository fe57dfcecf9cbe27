#include "lib/analysis/findings/pressure.h"

#include "lib/analysis/findings/limits.h"
#include "lib/base/compare.h"

#define MIN_INTENSITY 0.05
#define MIN_READER_INTENSITY 0.30
#define MIN_REFAULTS 16
/* Where a run has no times for read(), this much must have been read again. */
#define MIN_REREAD_BYTES (UINT64_C(16) << 20)
#define MIN_GROWTH_SHARE 0.25

/* ---- Sentences ---- */

static gboolean is_growth(const PgDraft *draft, const PgSuspect *suspect)
{
    /* The kernel can drop what was read, whereas growth stays, so growth weighs more. */
    double memory_bytes = (double)pg_demand_memory_bytes(draft->inquiry->demand);
    return suspect->grown_bytes > suspect->filled_bytes ||
           (double)suspect->grown_bytes > MIN_GROWTH_SHARE * memory_bytes;
}

static gboolean is_writing(const PgSuspect *suspect)
{
    return suspect->written_bytes > suspect->filled_bytes / 4 * 3;
}

/* Returns the file that stands for what a suspect brought in, or NULL if there were many. */
static const PgFile *main_file(const PgDraft *draft, const PgSuspect *suspect)
{
    return !is_growth(draft, suspect) && suspect->file_bytes >= suspect->filled_bytes / 5 * 2
               ? suspect->file
               : NULL;
}

const char *pg_pressure_say_deed(PgDraft *draft, const PgSuspect *suspect)
{
    if (is_growth(draft, suspect))
        return pg_say_that(draft, "taking %s more memory",
                           pg_say_size(draft, suspect->grown_bytes));
    const PgFile *file = main_file(draft, suspect);
    gboolean is_alone = suspect->file_bytes >= suspect->filled_bytes / 4 * 3;
    gboolean is_mixed = !is_writing(suspect) && suspect->written_bytes > suspect->filled_bytes / 4;
    const char *verb = is_mixed              ? "reading and writing"
                       : is_writing(suspect) ? "writing"
                                             : "reading";
    if (file)
        return pg_say_that(draft, "%s %s%s", verb, file->path, is_alone ? "" : " and other files");
    return pg_say_that(draft, "%s %s of files", verb, pg_say_size(draft, suspect->filled_bytes));
}

PgCulprit pg_pressure_culprit(const PgDraft *draft, const PgSuspect *suspect)
{
    const PgFile *file = main_file(draft, suspect);
    return (PgCulprit){suspect->pid, suspect->party->name, suspect->party->cgroup,
                       file ? file->path : NULL};
}

static const char *say_awaited(PgDraft *draft, const PgAccount *account, gboolean are_many)
{
    const char *their = are_many ? "their" : "its";
    const uint64_t *by_class_ns = account->by_class_ns;
    uint64_t least_ns = (by_class_ns[PG_WAIT_SWAP] + by_class_ns[PG_WAIT_FILE_AGAIN]) / 5;
    if (by_class_ns[PG_WAIT_SWAP] <= least_ns)
        return pg_say_that(draft, "pages of %s own files", their);
    if (by_class_ns[PG_WAIT_FILE_AGAIN] <= least_ns)
        return pg_say_that(draft, "pages of %s memory to come back from swap", their);
    return pg_say_that(draft, "pages of %s files and of %s swapped memory", their, their);
}

static void list_waits(PgDraft *draft, PgFinding *finding, const PgAccount *account)
{
    pg_draft_list_victims(draft, finding);
    uint64_t file_ns;
    const PgFile *file = pg_account_main_file(account, &file_ns);
    const uint64_t *by_class_ns = account->by_class_ns;
    const struct {
        uint64_t waited_ns;
        const char *words;
    } parts[] = {
        {file_ns, file ? pg_say_that(draft, "for %s", file->path) : NULL},
        {by_class_ns[PG_WAIT_FILE_AGAIN] - file_ns, "for other files"},
        {by_class_ns[PG_WAIT_SWAP], "for swap"},
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i].waited_ns > account->waited_ns / 100)
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                                   pg_say_time(draft, parts[i].waited_ns), parts[i].words);
    if (text->len)
        PG_EVIDENCE(draft, finding, "There were %s, the longest of %s: %s.",
                    pg_say_count(draft, account->count, "wait"),
                    pg_say_time(draft, account->longest_ns), text->str);
}

/* Returns the waits that a run without the times of read() cannot give, as an account. */
static PgAccount untimed_part(const PgDraft *draft, const PgAccount *account)
{
    PgAccount part = {0};
    if (!account->losers || pg_inquiry_holds(draft->inquiry, PG_FACT(READ_WAITS)))
        return part;
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, account->losers);
         g_hash_table_iter_next(&each, NULL, &value);) {
        const PgLoser *loser = value;
        /* A fault reads ahead, but not so far that this much could come of so few of them. */
        uint64_t fault_pages = loser->actor->process->totals[PG_KIND(MAJOR)] * 64;
        if (loser->reread_pages > fault_pages &&
            pg_inquiry_bytes(draft->inquiry, loser->reread_pages) >= MIN_REREAD_BYTES / 4) {
            pg_account_add_rereads(&part, loser->actor, loser->reread_pages, account->from_ns);
            part.until_ns = account->until_ns;
        }
    }
    return part;
}

PgFinding *pg_pressure_begin(PgDraft *draft, PgFindingKind kind, const PgCharge *charge,
                             const PgAccount *account, uint64_t onset_ns)
{
    g_auto(PgAccount) untimed = untimed_part(draft, account);
    uint64_t reread_bytes = pg_inquiry_bytes(draft->inquiry, untimed.reread_pages);
    gboolean is_timed =
        account->count >= MIN_REFAULTS && pg_draft_matters(draft, account, MIN_INTENSITY);
    if (!is_timed && reread_bytes < MIN_REREAD_BYTES)
        return NULL;

    uint64_t harm_ns = MIN(charge->first_harmful_ns, account->from_ns);
    uint64_t from_ns = CLAMP(onset_ns, pg_since(PG_MAX_LEAD_NS, harm_ns), harm_ns);
    uint64_t until_ns = MAX(charge->last_harmful_ns + PG_TICK_NS, from_ns);
    /* Pages are needed again some time after they have gone, so the waiting may come later. */
    if (pg_account_waited_until(account, until_ns) < account->waited_ns / 5 * 2)
        until_ns = pg_account_time_of_share(account, 0.98);
    PgFinding *finding =
        pg_draft_from_account(draft, kind, is_timed ? account : &untimed, from_ns, until_ns);
    gboolean are_many;
    const char *victims = pg_say_victims(draft, finding, &are_many);
    if (!is_timed) {
        finding->text = pg_say_that(draft, "%s, %s had to read %s of %s own files again.",
                                    pg_say_span(draft, finding), victims,
                                    pg_say_size(draft, reread_bytes), are_many ? "their" : "its");
        PG_EVIDENCE(draft, finding, "The run does not hold the time that read() waited.");
        return finding;
    }
    uint64_t later_ns = account->waited_ns - pg_account_waited_until(account, until_ns);
    later_ns = later_ns > account->waited_ns / 10 ? later_ns : 0;
    finding->text = pg_say_that(
        draft, "%s, %s waited %s for %s%s.", pg_say_span(draft, finding), victims,
        pg_say_time(draft, account->waited_ns - later_ns), say_awaited(draft, account, are_many),
        later_ns ? pg_say_that(draft, ", and %s more afterwards", pg_say_time(draft, later_ns))
                 : "");
    list_waits(draft, finding, account);
    if (reread_bytes)
        PG_EVIDENCE(draft, finding,
                    "Another %s were read again by read(), whose waits the run does not hold.",
                    pg_say_size(draft, reread_bytes));
    return finding;
}

/* ---- The machine's reclaim ---- */

static const char *advise(PgDraft *draft, const PgFinding *finding, const PgSuspect *suspect)
{
    const PgParty *party = suspect->party;
    const PgVictim *victim = &g_array_index(finding->victims, PgVictim, 0);
    if (g_str_equal(victim->name, party->name) && victim->waited_ns > finding->waited_ns / 5 * 4)
        return pg_say_that(
            draft,
            is_growth(draft, suspect)
                ? "Make %s use less memory, or give the machine more."
                : "Make %s use O_DIRECT, or drop what it has used with posix_fadvise().",
            party->name);
    gboolean has_own_cgroup =
        *party->cgroup && victim->cgroup && !pg_cgroup_is_within(victim->cgroup, party->cgroup);
    const char *limit =
        has_own_cgroup
            ? pg_say_that(draft, "Limit %s with memory.high", party->cgroup)
            : pg_say_that(draft, "Run %s in a cgroup of its own with memory.high", party->name);
    if (is_growth(draft, suspect))
        return pg_say_that(draft, "%s, or make %s use less memory.", limit, party->name);
    return pg_say_that(draft, "%s, or %s with O_DIRECT.", limit,
                       is_writing(suspect) ? "write" : "read");
}

static void accuse(PgDraft *draft, PgFinding *finding, const PgCharge *charge)
{
    const PgSuspect *suspect = &charge->suspect;
    const PgParty *party = suspect->party;
    pg_draft_accuse(draft, finding, pg_pressure_culprit(draft, suspect));
    pg_draft_involve(draft, finding, party);
    finding->advice = advise(draft, finding, suspect);

    g_autoptr(GString) deeds = g_string_new(NULL);
    if (suspect->grown_bytes > suspect->filled_bytes / 10)
        g_string_append_printf(deeds, "grew by %s", pg_say_size(draft, suspect->grown_bytes));
    if (suspect->filled_bytes > suspect->grown_bytes / 10)
        g_string_append_printf(deeds, "%sbrought %s into the page cache", deeds->len ? " and " : "",
                               pg_say_size(draft, suspect->filled_bytes));
    const char *who = pg_say_who(draft, suspect->pid, suspect->process_count);
    PG_EVIDENCE(draft, finding, "%s (%s) %s, on a machine with %s of memory.", party->name, who,
                deeds->str, pg_say_size(draft, pg_demand_memory_bytes(draft->inquiry->demand)));
}

/* Says what is known where nobody can be blamed, and how to learn more. */
static void leave_open(PgDraft *draft, PgFinding *finding, const char *advice)
{
    const PgInquiry *inquiry = draft->inquiry;
    uint64_t shared_bytes = pg_limits_shared_growth(
        inquiry->limits, pg_since(PG_MAX_LEAD_NS, finding->from_ns), finding->until_ns);
    const char *cause = "no one process is seen to have taken it";
    finding->advice = advice;
    if (shared_bytes > pg_demand_memory_bytes(inquiry->demand) / 10) {
        cause = pg_say_that(draft, "shared memory and tmpfs files grew by %s",
                            pg_say_size(draft, shared_bytes));
        finding->advice = "Look for what has grown with `df -t tmpfs` and `ipcs -m`.";
        if (finding->kind == PG_FINDING_CACHE_PRESSURE)
            finding->kind = PG_FINDING_MEMORY_PRESSURE;
    } else if (!pg_inquiry_holds(inquiry, PG_FACT(NEIGHBOURS))) {
        cause = "the run does not show what other processes did";
        finding->advice =
            "Record the whole machine with `pagein-probe --all`, to see who takes the memory.";
    }
    finding->text =
        pg_say_that(draft, "%s The machine was short of memory, and %s.", finding->text, cause);
}

static PgFindingKind kind_by_waits(const PgAccount *account)
{
    return account->by_class_ns[PG_WAIT_SWAP] > account->by_class_ns[PG_WAIT_FILE_AGAIN]
               ? PG_FINDING_MEMORY_PRESSURE
               : PG_FINDING_CACHE_PRESSURE;
}

/* Drafts the finding of a program that pushes out its own files, and harms no other. */
static void draft_oversize(PgDraft *draft, const PgCharge *charge)
{
    PgCharge whole = *charge;
    whole.first_harmful_ns = charge->first_ns;
    whole.last_harmful_ns = charge->last_ns;
    /* Without its time, reading a large file twice is nothing to report. */
    PgFinding *finding = pg_draft_matters(draft, &charge->own_rereads, MIN_INTENSITY)
                             ? pg_pressure_begin(draft, PG_FINDING_CACHE_PRESSURE, &whole,
                                                 &charge->own_rereads, charge->first_ns)
                             : NULL;
    if (!finding)
        return;
    finding->text =
        pg_say_that(draft, "%s It reads more than the machine's memory can keep.", finding->text);
    finding->advice =
        "Give the machine more memory, or make the program go over its files only once.";
    pg_draft_cite_pressure(draft, finding, "");
}

static void draft_refaults(PgDraft *draft, const PgCharge *charge)
{
    const PgSuspect *suspect = &charge->suspect;
    PgFindingKind kind = !suspect->is_proven         ? kind_by_waits(&charge->refaults)
                         : is_growth(draft, suspect) ? PG_FINDING_MEMORY_PRESSURE
                                                     : PG_FINDING_CACHE_PRESSURE;
    PgFinding *finding =
        pg_pressure_begin(draft, kind, charge, &charge->refaults,
                          suspect->is_proven ? suspect->onset_ns : charge->first_ns);
    if (!finding) {
        draft_oversize(draft, charge);
        return;
    }
    if (suspect->is_proven) {
        finding->text =
            pg_say_that(draft, "%s %s pushed them out by %s.", finding->text,
                        pg_say_party(draft, suspect->party), pg_pressure_say_deed(draft, suspect));
        accuse(draft, finding, charge);
    } else {
        leave_open(
            draft, finding,
            "Give the machine more memory, or protect the cgroup that matters with memory.low.");
    }
    pg_draft_cite_pressure(draft, finding, "");
}

/* Tells whether a charge's stalls are only what a reader pays for its own reading. */
static gboolean is_own_price(const PgDraft *draft, const PgCharge *charge)
{
    if (!charge->stalls.losers || !charge->suspect.party || is_growth(draft, &charge->suspect))
        return FALSE;
    uint64_t own_ns = 0;
    GHashTableIter each;
    void *loser;
    for (g_hash_table_iter_init(&each, charge->stalls.losers);
         g_hash_table_iter_next(&each, NULL, &loser);)
        if (((const PgLoser *)loser)->actor->party == charge->suspect.party)
            own_ns += ((const PgLoser *)loser)->waited_ns;
    return own_ns > charge->stalls.waited_ns / 4 * 3;
}

static void draft_stalls(PgDraft *draft, const PgCharge *charge)
{
    const PgAccount *stalls = &charge->stalls;
    const PgSuspect *suspect = &charge->suspect;
    if (!pg_draft_matters(draft, stalls,
                          is_own_price(draft, charge) ? MIN_READER_INTENSITY
                                                      : PG_MIN_STALL_INTENSITY))
        return;
    uint64_t from_ns =
        suspect->is_proven
            ? CLAMP(suspect->onset_ns, pg_since(PG_MAX_LEAD_NS, stalls->from_ns), stalls->from_ns)
            : stalls->from_ns;
    PgFinding *finding =
        pg_draft_from_account(draft, PG_FINDING_STALL, stalls, from_ns, stalls->until_ns);
    finding->text =
        pg_say_that(draft, "%s, %s lost %s in direct reclaim, waiting for memory to be freed.",
                    pg_say_span(draft, finding), pg_say_victims(draft, finding, NULL),
                    pg_say_time(draft, stalls->waited_ns));
    pg_draft_list_stalls(draft, finding, stalls);
    if (suspect->is_proven) {
        finding->text =
            pg_say_that(draft, "%s %s used up the free memory by %s.", finding->text,
                        pg_say_party(draft, suspect->party), pg_pressure_say_deed(draft, suspect));
        accuse(draft, finding, charge);
    } else {
        leave_open(draft, finding,
                   "Raise vm.watermark_scale_factor, so that kswapd frees memory sooner.");
    }
}

static void draft_the_past(PgDraft *draft)
{
    const PgAccount *account = pg_evictions_of_the_past(draft->inquiry->evictions);
    PgCharge charge = {.first_harmful_ns = account->from_ns,
                       .last_harmful_ns = pg_account_time_of_share(account, 0.98)};
    PgFinding *finding =
        pg_pressure_begin(draft, PG_FINDING_MEMORY_PRESSURE, &charge, account, account->from_ns);
    if (!finding)
        return;
    finding->text = pg_say_that(
        draft, "%s The pages were swapped out before the recording began, so it cannot show why.",
        finding->text);
    finding->advice =
        "Leave `pagein-probe --all` running, so that it sees who pushes them out next time.";
}

static gboolean are_nearby(const PgCharge *one, const PgCharge *other)
{
    return pg_since(one->last_ns, other->first_ns) < PG_CHARGE_GAP_NS &&
           pg_since(other->last_ns, one->first_ns) < PG_CHARGE_GAP_NS;
}

static uint64_t cost_of(const PgCharge *charge)
{
    return charge->refaults.waited_ns + charge->stalls.waited_ns;
}

/* Tells whether a charge without a culprit is only the fringe of one that has one. */
static gboolean is_fringe(const PgCharge *charge, const GPtrArray *proven)
{
    for (guint i = 0; i < proven->len; i++) {
        const PgCharge *other = proven->pdata[i];
        if (are_nearby(charge, other) && cost_of(charge) <= cost_of(other) / 4 &&
            charge->refaults.reread_pages <= other->refaults.reread_pages / 2)
            return TRUE;
    }
    return FALSE;
}

void pg_pressure_draft(PgDraft *draft)
{
    const GPtrArray *charges = pg_evictions_charges(draft->inquiry->evictions);
    g_autoptr(GPtrArray) proven = g_ptr_array_new();
    g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func(pg_charge_free);
    for (guint i = 0; i < charges->len; i++) {
        PgCharge *charge = charges->pdata[i];
        PgCharge *last = open->len ? open->pdata[open->len - 1] : NULL;
        if (charge->cgroup ||
            !(charge->refaults.losers || charge->own_rereads.losers || charge->stalls.losers))
            continue;
        if (charge->suspect.is_proven)
            g_ptr_array_add(proven, charge);
        else if (last && are_nearby(last, charge))
            pg_charge_merge(last, charge);
        else
            g_ptr_array_add(open, pg_charge_copy(charge));
    }
    for (guint i = 0; i < proven->len; i++) {
        draft_refaults(draft, proven->pdata[i]);
        draft_stalls(draft, proven->pdata[i]);
    }
    for (guint i = 0; i < open->len; i++) {
        PgCharge *charge = open->pdata[i];
        pg_account_merge(&charge->refaults, &charge->own_rereads);
        pg_account_clear(&charge->own_rereads);
        if (!is_fringe(charge, proven)) {
            draft_refaults(draft, charge);
            draft_stalls(draft, charge);
        }
    }
    draft_the_past(draft);
}
