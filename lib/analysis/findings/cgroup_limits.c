/* Drafts the findings about pages that the limit of a cgroup took. */
#include "lib/analysis/findings/limits.h"
#include "lib/analysis/findings/pressure.h"

/* Evictions in two cgroups that begin this close together are taken to have one limit above both.
 */
#define TOGETHER_NS (3 * PG_SECOND_NS)
#define MAX_MERGE_DISTANCE 64

/* Returns a new string with the lowest cgroup that holds both, or NULL if that is the root. */
static char *common_cgroup(const char *one, const char *other)
{
    g_autofree char *common = g_strdup(one);
    while (*common == '/' && !pg_cgroup_is_within(other, common))
        *strrchr(common, '/') = 0;
    return *common == '/' && common[1] ? g_steal_pointer(&common) : NULL;
}

static PgLimit limit_of(const PgDraft *draft, const PgCharge *charge)
{
    const PgLimits *limits = draft->inquiry->limits;
    PgLimit limit = pg_limits_above(limits, charge->cgroup, charge->first_ns, charge->last_ns);
    /* The pages may have been charged to another cgroup, which read them first. */
    return limit.cgroup || charge->knows_owner
               ? limit
               : pg_limits_only(limits, charge->first_ns, charge->last_ns);
}

/* Returns the interned cgroup whose limit would explain both charges, or NULL if none would. */
static const char *shared_limit(const PgDraft *draft, const PgCharge *earlier,
                                const PgCharge *later)
{
    if (pg_since(earlier->last_ns, later->first_ns) > PG_CHARGE_GAP_NS)
        return NULL;
    if (earlier->cgroup == later->cgroup) {
        /* Some managers adjust a limit all the time, so only a large change is a new cause. */
        uint64_t before_bytes = limit_of(draft, earlier).size_bytes;
        uint64_t after_bytes = limit_of(draft, later).size_bytes;
        return MIN(before_bytes, after_bytes) >= MAX(before_bytes, after_bytes) / 3 * 2
                   ? earlier->cgroup
                   : NULL;
    }
    if (pg_inquiry_holds(draft->inquiry, PG_FACT(LIMITS)) || !earlier->knows_owner ||
        !later->knows_owner || pg_since(earlier->first_ns, later->first_ns) > TOGETHER_NS)
        return NULL;
    g_autofree char *common = common_cgroup(earlier->cgroup, later->cgroup);
    return pg_names_intern(draft->inquiry->pass->names, common);
}

/* Returns a new array of charges, each of which has the cgroup of its limit where that is known. */
static GPtrArray *charges_by_limit(const PgDraft *draft)
{
    const GPtrArray *charges = pg_evictions_charges(draft->inquiry->evictions);
    GPtrArray *merged = g_ptr_array_new_with_free_func(pg_charge_free);
    for (guint i = 0; i < charges->len; i++) {
        PgCharge charge = *(const PgCharge *)charges->pdata[i];
        if (!charge.cgroup)
            continue;
        charge.cgroup = limit_of(draft, &charge).cgroup ?: charge.cgroup;
        PgCharge *twin = NULL;
        for (guint back = 1; !twin && back <= MIN(merged->len, MAX_MERGE_DISTANCE); back++) {
            PgCharge *earlier = merged->pdata[merged->len - back];
            const char *cgroup = shared_limit(draft, earlier, &charge);
            if (cgroup) {
                twin = earlier;
                twin->cgroup = cgroup;
            }
        }
        if (!twin) {
            g_ptr_array_add(merged, pg_charge_copy(&charge));
            continue;
        }
        pg_charge_merge(twin, &charge);
        if (charge.suspect.claimed_bytes > twin->suspect.claimed_bytes)
            twin->suspect = charge.suspect;
    }
    return merged;
}

/* A program that takes half of a limit which has not changed is what made that limit bite. */
static gboolean is_filled_by_suspect(const PgCharge *charge, PgLimit limit)
{
    return limit.cgroup && !limit.set_ns && charge->suspect.party &&
           charge->suspect.claimed_bytes >= limit.size_bytes / 2;
}

static void blame_limit(PgDraft *draft, PgFinding *finding, const PgCharge *charge, PgLimit limit)
{
    const PgSuspect *suspect = &charge->suspect;
    const char *size = pg_say_size(draft, limit.size_bytes);
    finding->text = pg_say_that(draft, "%s The %s of %s took them: it %s.", finding->text,
                                limit.setting, limit.cgroup,
                                limit.set_ns ? pg_say_that(draft, "was lowered to %s at %s", size,
                                                           pg_say_moment(draft, limit.set_ns))
                                             : pg_say_that(draft, "is %s", size));
    finding->advice = pg_say_that(draft, "Raise the %s of %s, or make its processes need less.",
                                  limit.setting, limit.cgroup);
    PgCulprit culprit = {0};
    if (is_filled_by_suspect(charge, limit)) {
        const PgVictim *victim = &g_array_index(finding->victims, PgVictim, 0);
        finding->text = pg_say_that(draft, "%s %s filled it by %s.", finding->text,
                                    suspect->party->name, pg_pressure_say_deed(draft, suspect));
        if (!g_str_equal(victim->name, suspect->party->name))
            finding->advice =
                pg_say_that(draft, "Move %s into a cgroup of its own, or raise the %s of %s.",
                            suspect->party->name, limit.setting, limit.cgroup);
        culprit = pg_pressure_culprit(draft, suspect);
        pg_draft_involve(draft, finding, suspect->party);
    }
    culprit.cgroup = limit.cgroup;
    pg_draft_accuse(draft, finding, culprit);
    if (limit.reached_count)
        PG_EVIDENCE(draft, finding, "The kernel says that the cgroup reached its %s %s.",
                    limit.setting, pg_say_count(draft, limit.reached_count, "time"));
    pg_draft_cite_pressure(draft, finding, limit.cgroup);
}

/* Says what can be said if the run has no limit that was reached. */
static void blame_unknown_limit(PgDraft *draft, PgFinding *finding, const PgCharge *charge)
{
    gboolean has_owner =
        charge->knows_owner && *charge->cgroup && !g_str_equal(charge->cgroup, "/");
    gboolean has_limits = pg_inquiry_holds(draft->inquiry, PG_FACT(LIMITS));
    if (has_owner && !has_limits) {
        finding->text =
            pg_say_that(draft, "%s A memory limit of the cgroup %s, or of one above it, took them.",
                        finding->text, charge->cgroup);
        finding->advice = pg_say_that(
            draft, "Raise the memory.high or memory.max that holds for %s.", charge->cgroup);
        pg_draft_accuse(draft, finding, (PgCulprit){.cgroup = charge->cgroup});
    } else if (has_owner) {
        finding->text = pg_say_that(draft,
                                    "%s They were reclaimed from the cgroup %s, though it is not "
                                    "seen to have reached a limit.",
                                    finding->text, charge->cgroup);
        finding->advice = "Look for a program that writes to memory.reclaim, or for a limit "
                          "outside the probe's container.";
    } else {
        finding->text = pg_say_that(
            draft, "%s The memory limit of a cgroup took them, but the run does not show whose.",
            finding->text);
        finding->advice = "Look for a count that rises in the cgroups' memory.events.";
    }
}

/* Drafts the time that went into enforcing the limit of the finding `cause`. */
static void draft_reclaiming(PgDraft *draft, const PgAccount *stalls, const PgFinding *cause)
{
    if (!pg_draft_matters(draft, stalls, PG_MIN_STALL_INTENSITY))
        return;
    PgFinding *finding = pg_draft_from_account(draft, PG_FINDING_STALL, stalls,
                                               pg_account_onset(stalls), stalls->until_ns);
    finding->text = pg_say_that(
        draft, "%s, %s lost %s in reclaim, freeing memory to stay within the limit of %s.",
        pg_say_span(draft, finding), pg_say_victims(draft, finding, NULL),
        pg_say_time(draft, stalls->waited_ns), cause->culprit.cgroup ?: "a cgroup");
    finding->advice = cause->advice;
    if (cause->has_culprit)
        pg_draft_accuse(draft, finding, cause->culprit);
    pg_draft_list_stalls(draft, finding, stalls);
}

void pg_cgroup_limits_draft(PgDraft *draft)
{
    g_autoptr(GPtrArray) charges = charges_by_limit(draft);
    for (guint i = 0; i < charges->len; i++) {
        PgCharge *charge = charges->pdata[i];
        PgLimit limit = limit_of(draft, charge);
        PgFinding *finding = pg_pressure_begin(
            draft, PG_FINDING_CGROUP_LIMIT, charge, &charge->refaults,
            is_filled_by_suspect(charge, limit) ? MIN(charge->suspect.onset_ns, charge->first_ns)
                                                : charge->first_ns);
        if (finding && limit.cgroup)
            blame_limit(draft, finding, charge, limit);
        else if (finding)
            blame_unknown_limit(draft, finding, charge);
        /* Reclaiming is what a limit is for, so it counts only if the limit does harm besides. */
        if (finding)
            draft_reclaiming(draft, &charge->stalls, finding);
    }
}
