#include "stream/item.h"

const char *pg_kind_name(Pagein__Kind kind)
{
    static const char *const names[PG_KIND_COUNT] = {
        [PG_KIND(NOTE)] = "note",
        [PG_KIND(BLOCK)] = "block",
        [PG_KIND(TOUCH)] = "touch",
        [PG_KIND(DIRTY)] = "dirty",
        [PG_KIND(RETOUCH)] = "retouch",
        [PG_KIND(MINOR)] = "minor",
        [PG_KIND(MAJOR)] = "major",
        [PG_KIND(SWAP_IN)] = "swap-in",
        [PG_KIND(SWAP_OUT)] = "swap-out",
        [PG_KIND(MAP)] = "map",
        [PG_KIND(UNMAP)] = "unmap",
        [PG_KIND(CACHE_ADD)] = "cache-add",
        [PG_KIND(CACHE_REMOVE)] = "cache-remove",
        [PG_KIND(SWAP_WRITE)] = "swap-write",
        [PG_KIND(SWAP_READ)] = "swap-read",
        [PG_KIND(MIGRATE)] = "migrate",
        [PG_KIND(FRAME_FREE)] = "frame-free",
        [PG_KIND(SLOT_FREE)] = "slot-free",
        [PG_KIND(RESIDENT)] = "resident",
        [PG_KIND(SWAPPED)] = "swapped",
    };
    return (unsigned)kind < PG_KIND_COUNT ? names[kind] : "";
}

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
