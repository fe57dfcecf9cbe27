#include "lib/analysis/findings/findings.h"

#include <string.h>

#include "lib/analysis/findings/churn.h"
#include "lib/analysis/findings/cold_start.h"
#include "lib/analysis/findings/copies.h"
#include "lib/analysis/findings/kills.h"
#include "lib/analysis/findings/limits.h"
#include "lib/analysis/findings/pressure.h"
#include "lib/analysis/findings/stalls.h"
#include "lib/base/compare.h"

#define REMARK(draft, ...)                                                                         \
    g_ptr_array_add((draft)->findings->remarks, (char *)pg_say_that(draft, __VA_ARGS__))

static const struct {
    const char *name;
    const char *title;
} KINDS[PG_FINDING_KIND_COUNT] = {
    [PG_FINDING_CACHE_PRESSURE] = {"cache-pressure", "Cache pressure"},
    [PG_FINDING_MEMORY_PRESSURE] = {"memory-pressure", "Memory pressure"},
    [PG_FINDING_CGROUP_LIMIT] = {"cgroup-limit", "Cgroup limit"},
    [PG_FINDING_OOM_KILL] = {"oom-kill", "OOM kill"},
    [PG_FINDING_COLD_START] = {"cold-start", "Cold start"},
    [PG_FINDING_COPY_ON_WRITE] = {"copy-on-write", "Copy-on-write"},
    [PG_FINDING_CHURN] = {"churn", "Churn"},
    [PG_FINDING_STALL] = {"stall", "Stall"},
};

const char *pg_finding_kind_name(PgFindingKind kind)
{
    return KINDS[kind].name;
}

const char *pg_finding_kind_title(PgFindingKind kind)
{
    return KINDS[kind].title;
}

static void finding_free(void *data)
{
    PgFinding *finding = data;
    g_ptr_array_unref(finding->evidence);
    g_ptr_array_unref(finding->commands);
    g_array_unref(finding->victims);
    g_array_unref(finding->spaces);
    g_array_unref(finding->stacks);
    g_array_unref(finding->owners);
    g_free(finding);
}

static int compare_findings(const void *left, const void *right)
{
    const PgFinding *a = *(PgFinding *const *)left;
    const PgFinding *b = *(PgFinding *const *)right;
    return PG_COMPARE(b->kind == PG_FINDING_OOM_KILL, a->kind == PG_FINDING_OOM_KILL) ?:
           PG_COMPARE(b->waited_ns, a->waited_ns) ?: PG_COMPARE(a->from_ns, b->from_ns);
}

/* Returns a new phrase such as "2.1 s in minor faults, 1.0 s in stalls". */
static char *describe_unexplained(PgDraft *draft)
{
    static const char *const places[PG_WAIT_CLASS_COUNT] = {
        [PG_WAIT_MINOR] = "in minor faults",
        [PG_WAIT_FIRST_READ] = "reading files for the first time",
        [PG_WAIT_FILE_AGAIN] = "reading evicted pages again",
        [PG_WAIT_SWAP] = "waiting for swap",
        [PG_WAIT_STALL] = "in stalls",
    };
    GString *text = g_string_new(NULL);
    for (PgWaitClass class = 0; class < PG_WAIT_CLASS_COUNT; class ++) {
        uint64_t rest_ns = draft->inquiry->waited_ns[class] - draft->explained_ns[class];
        if (rest_ns > draft->findings->unexplained_ns / 20)
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                                   pg_say_time(draft, rest_ns), places[class]);
    }
    return g_string_free(text, FALSE);
}

static void account_for_waiting(PgDraft *draft)
{
    PgFindings *findings = draft->findings;
    for (PgWaitClass class = 0; class < PG_WAIT_CLASS_COUNT; class ++) {
        findings->waited_ns += draft->inquiry->waited_ns[class];
        findings->unexplained_ns += draft->inquiry->waited_ns[class] - draft->explained_ns[class];
    }
    g_autofree char *parts = describe_unexplained(draft);
    const char *waited = pg_say_time(draft, findings->waited_ns);
    if (findings->unexplained_ns < findings->waited_ns)
        REMARK(draft, "Of the %s that threads waited, no finding explains %s (%s)%s%s.", waited,
               pg_say_time(draft, findings->unexplained_ns),
               pg_say_share(draft, (double)findings->unexplained_ns / (double)findings->waited_ns),
               *parts ? ": " : "", parts);
    else if (findings->waited_ns)
        REMARK(draft, "Threads waited %s in all%s: %s.", waited,
               findings->list->len ? ", which no finding explains" : "", parts);

    PgMemoryState before;
    PgMemoryState after;
    findings->knows_pressure = pg_limits_around(draft->inquiry->limits, "", draft->begin_ns,
                                                draft->end_ns, &before, &after) &&
                               before.has_pressure && after.has_pressure;
    if (!findings->knows_pressure)
        return;
    findings->pressure_some_ns = pg_since(before.some_ns, after.some_ns);
    findings->pressure_full_ns = pg_since(before.full_ns, after.full_ns);
    if (findings->pressure_some_ns)
        REMARK(draft,
               "By the kernel's own count (PSI), memory held up some of the machine's work for %s, "
               "and all of it for %s.",
               pg_say_time(draft, findings->pressure_some_ns),
               pg_say_time(draft, findings->pressure_full_ns));
    else
        REMARK(draft, "The kernel counted no memory pressure (PSI) on the machine.");
}

static const char *verdict_without_findings(const PgDraft *draft)
{
    const uint64_t *waited_ns = draft->inquiry->waited_ns;
    uint64_t shortage_ns =
        waited_ns[PG_WAIT_FILE_AGAIN] + waited_ns[PG_WAIT_SWAP] + waited_ns[PG_WAIT_STALL];
    return shortage_ns > MAX((draft->end_ns - draft->begin_ns) / 3, PG_SECOND_NS)
               ? "Threads waited long for memory, but no one cause stands out."
               : "Nothing stands out.";
}

static void admit_gaps(PgDraft *draft)
{
    const PgModel *model = draft->inquiry->model;
    PgFacts wanted = PG_FACT(PAGE_CACHE) | PG_FACT(STALLS) | PG_FACT(THROTTLES) |
                     PG_FACT(READ_WAITS) | PG_FACT(KILLS) | PG_FACT(LIMITS) | PG_FACT(NEIGHBOURS);
    g_autofree char *lacking = pg_facts_describe(wanted & ~model->header->facts, "or");
    if (*lacking)
        REMARK(draft, "This recording cannot show %s.", lacking);
    if (model->loss_count)
        REMARK(draft, "The run has lost events, so the waits may have been longer.");
}

/* A pipe or a descriptor would be gone by the time that someone pasted its name. */
void pg_inquiry_name_source(PgInquiry *inquiry, const char *name)
{
    gboolean is_descriptor = g_str_has_prefix(name, "/dev/fd/") ||
                             g_str_has_prefix(name, "/proc/") || g_str_equal(name, "/dev/stdin");
    if (strstr(name, "://") || (!is_descriptor && g_file_test(name, G_FILE_TEST_IS_REGULAR)))
        inquiry->source = g_strconcat(*name == '-' ? "./" : "", name, NULL);
}

PgFindings *pg_inquiry_findings(PgInquiry *inquiry)
{
    PgFindings *findings = g_new(PgFindings, 1);
    *findings = (PgFindings){.list = g_ptr_array_new_with_free_func(finding_free),
                             .is_judged = inquiry->is_judged,
                             .remarks = g_ptr_array_new(),
                             .strings = g_string_chunk_new(4096),
                             .blocks = g_ptr_array_new_with_free_func(g_free)};
    PgDraft draft = {.inquiry = inquiry, .findings = findings};
    if (!inquiry->is_judged) {
        findings->verdict = "This run does not hold who waited or why. For findings, record as "
                            "root with `pagein record --native`.";
        return findings;
    }
    pg_pass_span(inquiry->pass, &draft.begin_ns, &draft.end_ns);
    if (inquiry->pass->filter && !inquiry->pass->took_any) {
        findings->verdict = "No event passes the filters, so there is nothing to judge.";
        findings->is_judged = FALSE;
        return findings;
    }
    pg_kills_draft(&draft);
    pg_pressure_draft(&draft);
    pg_cgroup_limits_draft(&draft);
    pg_stalls_draft(&draft);
    pg_cold_start_draft(&draft);
    pg_copies_draft(&draft);
    pg_churn_draft(&draft);
    g_ptr_array_sort(findings->list, compare_findings);
    for (guint i = 0; i < findings->list->len; i++)
        pg_spaces_sort(((PgFinding *)findings->list->pdata[i])->spaces);
    findings->verdict = findings->list->len ? NULL : verdict_without_findings(&draft);
    account_for_waiting(&draft);
    admit_gaps(&draft);
    return findings;
}

void pg_findings_free(PgFindings *findings)
{
    g_ptr_array_unref(findings->list);
    g_ptr_array_unref(findings->remarks);
    g_ptr_array_unref(findings->blocks);
    g_string_chunk_free(findings->strings);
    g_free(findings);
}
