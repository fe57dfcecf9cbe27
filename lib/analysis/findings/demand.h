/*
 * Who is taking the machine's memory at present. The kernel evicts pages to make room for that
 * demand, so it tells whom to blame for an eviction.
 */
#pragma once

#include "lib/analysis/names.h"

/* A process of a party, or a file that it has read, with the largest amount so far. */
typedef struct {
    GHashTable *amounts; /* It is NULL until there is one. */
    const void *leader;
    uint64_t leader_bytes;
} PgRanking;

/* What a party has done since its demand last rose from nothing. */
typedef struct {
    uint64_t onset_ns;
    uint64_t filled_bytes;  /* It has brought this much into the page cache. */
    uint64_t written_bytes; /* This is the part of `filled_bytes` that it wrote. */
    int64_t grown_bytes;
    double pushed_bytes; /* It has taken this much while the machine was reclaiming. */
    double peak_pushed_bytes;
    gboolean has_passed_high_bar;
    PgRanking pids;
    PgRanking files;
} PgSurge;

/* The processes that have one name and one cgroup. A backup may well be a series of processes. */
typedef struct {
    const char *name; /* Both strings are interned. */
    const char *cgroup;
    uint32_t number;       /* from 1 */
    gboolean is_neighbour; /* The run knows it only from Neighbour notes. */
    uint64_t held_bytes;   /* Its living processes have grown by this much during the run. */
    uint64_t first_growth_ns;
    GArray *spaces; /* uint32_t */
    PgSurge surge;

    /* A claim is recent demand in bytes, which fades with time. */
    double growth_claim;
    double leak_claim; /* This is growth during reclaim, and fades much more slowly. */
    double cache_claim;
    double cache_ceiling; /* This is what `cache_claim` was before it last faded. */
    double fresh_claim;   /* Unlike `cache_claim`, it includes what a cgroup's limit has evicted. */
    double tick_bytes;    /* It has taken this much in the tick at which it last faded. */
    double previous_tick_bytes;
    uint64_t faded_tick;
    uint64_t faded_calm_tick;
    uint64_t filled_ns; /* It last filled the cache at this time. */
    uint64_t grew_ns;
    gboolean is_latecomer; /* Processes were waiting already when its surge began. */
    gboolean is_proven;    /* Its surge has been large enough to be blamed. */
    gboolean is_listed;

    struct PgCharge *charge; /* This is for evictions.c. */
} PgParty;

/* Returns how much a party has recently grown or read for the first time. It may be NULL. */
static inline uint64_t pg_party_new_bytes(const PgParty *party)
{
    return party ? (uint64_t)MIN(party->fresh_claim + party->growth_claim, 0x1p62) : 0;
}

#define PG_MAX_BLAMED 2

/* Who is to blame for the evictions of one moment. A party that is NULL stands for nobody. */
typedef struct {
    PgParty *parties[PG_MAX_BLAMED];
    double first_share; /* The second party has the rest. */
    PgParty *acquitted; /* It seemed proven, but a larger cause that nobody sees has shown since. */
} PgBlame;

typedef struct PgDemand PgDemand;

/* Returns a new, empty record of demand. It borrows both arguments. */
PgDemand *pg_demand_new(const PgModel *model, PgNames *names);
void pg_demand_free(PgDemand *demand);

/* Both functions return a party that `demand` owns. The second returns NULL for the number 0. */
PgParty *pg_demand_party(PgDemand *demand, const char *name, const char *cgroup);
PgParty *pg_demand_party_by_number(const PgDemand *demand, uint32_t number);

/* Returns the array of every PgParty. */
const GPtrArray *pg_demand_parties(const PgDemand *demand);

/* Pages that a process has brought into the page cache. */
typedef struct {
    uint32_t pid;
    const PgFile *file;
    uint64_t size_bytes;
    gboolean writes;
    gboolean is_return; /* Reclaim had taken them a short while ago. */
} PgFill;

void pg_demand_fill(PgDemand *demand, PgParty *party, const PgFill *fill);

/* Pages that the party had brought in have left the cache, though the machine had room for them. */
void pg_demand_unfill(PgDemand *demand, PgParty *party, uint64_t size_bytes);

/* Some of the party's growth has gone to swap, though the machine had room for it. */
void pg_demand_ungrow(PgDemand *demand, PgParty *party, uint64_t size_bytes);

/* A process has gained anonymous memory, or has given some up if `change_bytes` is negative. */
void pg_demand_grow(PgDemand *demand, PgParty *party, uint32_t pid, int64_t change_bytes);

/* Does the same for a change that is learnt of only now, and has faded meanwhile. */
void pg_demand_grow_between(PgDemand *demand, PgParty *party, uint32_t pid, int64_t change_bytes,
                            uint64_t from_ns, uint64_t until_ns);

/* An eviction has freed memory, or swapping in has used some if `size_bytes` is negative. */
void pg_demand_see_freed(PgDemand *demand, int64_t size_bytes);

/* The machine is reclaiming at this moment. */
void pg_demand_see_reclaim(PgDemand *demand);

/* A thread has waited because of the machine's reclaim. */
void pg_demand_harm(PgDemand *demand, uint64_t waited_ns);

/* Tells whether the machine's reclaim has made threads wait within the last two seconds. */
gboolean pg_demand_is_harmful(const PgDemand *demand);

/* Says who is to blame now. A party that is not `is_proven` may become so while its surge lasts. */
PgBlame pg_demand_blame(PgDemand *demand);

/* Returns the party in or below a cgroup with the most pg_party_new_bytes(), or NULL. */
PgParty *pg_demand_largest_in(PgDemand *demand, const char *cgroup);

/* Returns the size of the machine's memory, or 0 if the run does not give it. */
uint64_t pg_demand_memory_bytes(const PgDemand *demand);

/* Tells whether `cgroup` is `ancestor` or lies below it. */
gboolean pg_cgroup_is_within(const char *cgroup, const char *ancestor);
