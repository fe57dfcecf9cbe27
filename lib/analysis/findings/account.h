/* An account adds up the waits that have one cause, by process and over time. */
#pragma once

#include "lib/model/model.h"

#define PG_SECOND_NS UINT64_C(1000000000)
#define PG_TICK_NS (PG_SECOND_NS / 2)

/* A spell is a series of waits with one cause. It is over after this long without one. */
#define PG_SPELL_GAP_NS (10 * PG_SECOND_NS)

typedef struct PgActor PgActor;

typedef enum {
    PG_WAIT_MINOR,      /* A fault needed no reading. */
    PG_WAIT_FIRST_READ, /* The page was not seen to be evicted before. */
    PG_WAIT_FILE_AGAIN,
    PG_WAIT_SWAP,
    PG_WAIT_STALL,
    PG_WAIT_CLASS_COUNT
} PgWaitClass;

/* Time that one thread has lost. */
typedef struct {
    PgActor *actor;
    PgWaitClass class;
    uint64_t end_ns;
    uint64_t waited_ns;
    const PgFile *file; /* This is the file whose page was awaited, or NULL. */
    uint64_t count;     /* `waited_ns` is the sum of this many waits. */
} PgWait;

typedef struct {
    uint64_t tick; /* This is a time divided by PG_TICK_NS. */
    uint64_t waited_ns;
} PgTickWait;

/* What one process has lost. */
typedef struct {
    const PgActor *actor;
    const char *cgroup;
    uint64_t waited_ns;
    uint64_t reread_pages;
} PgLoser;

/* An account that is all zeroes is empty. */
typedef struct {
    uint64_t from_ns; /* The first wait began at this time, and the last ended at `until_ns`. */
    uint64_t until_ns;
    uint64_t waited_ns;
    uint64_t by_class_ns[PG_WAIT_CLASS_COUNT];
    uint64_t count;
    uint64_t longest_ns;
    uint64_t reread_pages; /* These were read again, whether or not a wait is known. */
    GHashTable *losers;    /* PgLoser, by its actor */
    PgLoser *recent_loser;
    GHashTable *files; /* This has the nanoseconds waited for each PgFile. It may be NULL. */
    GArray *ticks;     /* PgTickWait, in the order of time */
} PgAccount;

void pg_account_add(PgAccount *account, const PgWait *wait);
void pg_account_add_rereads(PgAccount *account, const PgActor *actor, uint64_t pages,
                            uint64_t time_ns);
void pg_account_merge(PgAccount *account, const PgAccount *other);

/* Frees what the account holds, and leaves it empty. */
void pg_account_clear(PgAccount *account);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgAccount, pg_account_clear)

/* Returns the time that was waited in the ticks up to the one that holds `until_ns`. */
uint64_t pg_account_waited_until(const PgAccount *account, uint64_t until_ns);

/* Returns when the waiting began in earnest. The few waits before that count all the same. */
uint64_t pg_account_onset(const PgAccount *account);

/* Returns the end of the tick by which `share` of the waiting was over. */
uint64_t pg_account_time_of_share(const PgAccount *account, double share);

/*
 * Returns the time waited, divided by the time during which there was any waiting. It exceeds 1 if
 * several threads waited at once.
 */
double pg_account_intensity(const PgAccount *account);

/* Returns the file that was waited for longest, or NULL if there is none. */
const PgFile *pg_account_main_file(const PgAccount *account, uint64_t *waited_ns);

/*
 * Returns the spell to which a wait at `time_ns` belongs. That is `*open`, or else a new, zeroed
 * struct of `size_bytes` that begins with a PgAccount. A new spell is put into `*open`, and is
 * added to `spells`, which owns it. A spell that proved negligible is used again instead.
 */
void *pg_spell_at(GPtrArray *spells, void *open, size_t size_bytes, uint64_t time_ns);

/* Returns a new array that owns structs which begin with a PgAccount. */
GPtrArray *pg_spells_new(void);

/* Returns `later_ns - earlier_ns`, or 0 if that would be negative. */
static inline uint64_t pg_since(uint64_t earlier_ns, uint64_t later_ns)
{
    return later_ns - MIN(earlier_ns, later_ns);
}

/* Adds to the number that a table holds for `key`, and returns the sum. */
static inline uint64_t pg_tally_by_key(GHashTable *table, const void *key, uint64_t amount)
{
    amount += GPOINTER_TO_SIZE(g_hash_table_lookup(table, key));
    g_hash_table_insert(table, (void *)key, GSIZE_TO_POINTER(amount));
    return amount;
}
