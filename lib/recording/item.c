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
        "",          "execute", "interpret", "open",  "map",  "read",   "write",  "stat",  "list",
        "read-link", "follow",  "search",    "enter", "name", "create", "remove", "alter", "fail",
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
