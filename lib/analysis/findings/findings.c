#include "lib/analysis/findings/findings.h"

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

void pg_findings_free(PgFindings *findings)
{
    g_ptr_array_unref(findings->list);
    g_ptr_array_unref(findings->remarks);
    g_ptr_array_unref(findings->blocks);
    g_string_chunk_free(findings->strings);
    g_free(findings);
}
