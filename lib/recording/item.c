#include "lib/recording/item.h"

const char *pg_access_name(Pagein__Access access)
{
    static const char *const names[PG_ACCESS_COUNT] = {
        "", "exec", "read", "write", "kernel-read", "kernel-write",
    };
    return (unsigned)access < PG_ACCESS_COUNT ? names[access] : "";
}

const char *pg_use_name(Pagein__Use use)
{
    static const char *const names[PG_USE_COUNT] = {
        "",       "execute", "interpret", "open",   "map",    "read",  "write",
        "stat",   "list",    "read-link", "follow", "search", "enter", "name",
        "create", "remove",  "alter",     "fail",   "append",
    };
    return (unsigned)use < PG_USE_COUNT ? names[use] : "";
}

const char *pg_reason_name(Pagein__Reason reason)
{
    static const char *const names[PG_REASON_COUNT] = {
        "", "kswapd", "direct-reclaim", "cgroup-limit", "madvise",
    };
    return (unsigned)reason < PG_REASON_COUNT ? names[reason] : "";
}

static const struct {
    const char *name;
    const char *words;
} CAUSES[PG_CAUSE_COUNT] = {
    [PG_CAUSE(UNKNOWN)] = {"", "the recorder could not tell"},
    [PG_CAUSE(ZERO)] = {"zero", "fresh anonymous memory"},
    [PG_CAUSE(FILE)] = {"file", "a page of a file"},
    [PG_CAUSE(COPY)] = {"copy", "a write made a private copy"},
    [PG_CAUSE(SWAP)] = {"swap", "the page had gone to swap"},
    [PG_CAUSE(HUGE)] = {"huge", "fresh anonymous memory in a huge page"},
    [PG_CAUSE(SHARED)] = {"shared", "a page of shared anonymous memory"},
    [PG_CAUSE(SHARED_WRITE)] = {"shared-write", "a write to a clean shared page"},
    [PG_CAUSE(REUSE)] = {"reuse", "a write to a protected page that needed no copy"},
    [PG_CAUSE(NUMA)] = {"numa", "NUMA balancing had hidden the page"},
    [PG_CAUSE(USERFAULT)] = {"userfault", "userfaultfd passed it to a handler"},
    [PG_CAUSE(MIGRATION)] = {"migration", "the page was being moved"},
    [PG_CAUSE(SPECIAL)] = {"special", "a page of the kernel's, such as the vDSO"},
    [PG_CAUSE(SPURIOUS)] = {"spurious", "the page was there already"},
};

const char *pg_cause_name(Pagein__Cause cause)
{
    return CAUSES[(unsigned)cause < PG_CAUSE_COUNT ? cause : 0].name;
}

const char *pg_cause_words(Pagein__Cause cause)
{
    return CAUSES[(unsigned)cause < PG_CAUSE_COUNT ? cause : 0].words;
}
