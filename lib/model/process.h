/* One address space of a run, and the process that had it. A pid has a new one after each exec. */
#pragma once

#include "lib/base/ranges.h"
#include "lib/base/table.h"
#include "lib/model/aliases.h"
#include "lib/model/heap.h"
#include "lib/model/usages.h"
#include "lib/recording/item.h"
#include "lib/symbols/address_space.h"

typedef enum {
    PG_PAGE_FRESH,    /* Nothing has happened to the page since it was mapped. */
    PG_PAGE_TOUCHED,  /* The program has used the page. What the kernel did is not known. */
    PG_PAGE_RESIDENT, /* `location` is the page's frame, if that is known. */
    PG_PAGE_SWAPPED,  /* `location` is the page's swap slot. */
    PG_PAGE_EVICTED,  /* The page had a frame, and lost it. */
    PG_PAGE_STATE_COUNT
} PgPageState;

/* No frame or slot has a higher number than this. */
#define PG_MAX_LOCATION ((UINT64_C(1) << 40) - 1)

typedef struct {
    uint64_t location : 40;
    uint64_t maker : 24; /* This is the code that brought the page in. See makers.h. */
    /* `order` is n for the process's nth page to have an event, and 0 if it was only inherited. */
    uint32_t order;
    uint16_t event_count;  /* This counts touches and faults, and stops at UINT16_MAX. */
    uint16_t accesses : 7; /* It has a bit for each Pagein__Access among those events. */
    uint16_t swap_device : 6;
    uint16_t state : 3; /* PgPageState */
} PgPage;

/* An access by the program: which byte it wanted, and which code wanted it. */
typedef struct {
    uint64_t address;
    uint64_t ip;
    uint32_t stack;
    Pagein__Access access;
    Pagein__Cause cause;
} PgTrigger;

static inline PgTrigger pg_trigger_of(const PgEvent *event)
{
    return (PgTrigger){event->address, event->ip, event->stack, event->access, event->cause};
}

/* A name and a cgroup that a process had together, until it changed one of them. */
typedef struct {
    char *name;
    char *cgroup;
    uint64_t until_ns;
} PgPastIdentity;

/* A process keeps only this many of its latest past identities. */
#define PG_MAX_PAST_IDENTITIES 64

/* Any code may read a process, but only the model changes it. */
typedef struct {
    uint32_t space;
    uint32_t parent_space;
    uint32_t pid; /* It is 0 if the note of the process's start was lost. */
    uint32_t parent_pid;
    Pagein__Origin origin;
    GStrv command;            /* never NULL */
    char *name;               /* NULL if the command gives it; see pg_process_name() */
    char *cgroup;             /* never NULL */
    GArray *past;             /* PgPastIdentity, the oldest first. It is NULL until there is one. */
    GHashTable *thread_names; /* By the tid of each living thread. It is NULL until it has one. */
    uint32_t word_bits;

    uint64_t start_time_ns;
    uint64_t first_touch_time_ns; /* It is 0 until the process has had an event. */
    uint64_t end_time_ns;
    gboolean ended;
    Pagein__Ending ending;
    uint32_t status;

    uint64_t instructions; /* The process had run this many at its latest item. */
    PgTrigger latest_fault;
    uint64_t totals[PG_KIND_COUNT]; /* Each is a sum of pg_event_amount(), as in reports. */
    uint32_t page_order;            /* This is the highest `order` of any of its pages. */
    uint64_t pages_by_state[PG_PAGE_STATE_COUNT]; /* Fresh pages are not counted. */
    /* A counted run has no pages, but gives these two. They are 0 until its first Size note. */
    uint64_t resident_bytes;
    uint64_t anonymous_bytes;

    /*
     * Once the process has ended, `mappings` and `pages` stay as they were, except that the pages
     * that it only inherited are dropped.
     */
    PgAddressSpace *mappings; /* This address space keeps its history. */
    PgTable *pages;           /* PgPage, by address / page size; read it after pg_model_settle() */

    PgHeap heap; /* An ended process has neither a heap's pages nor usages. */
    PgUsages usages;
    gboolean is_sampled; /* Its usages are not just those of its parent. */

    uint32_t latest_maker;      /* This is the maker of the latest fault that had one. */
    uint32_t code_generation;   /* It rises whenever code is unmapped. */
    gboolean awaits_neighbours; /* The latest fault has mapped more pages than its own. */
    /* The pages that wait for a Populate note to name their maker lie in this range. */
    PgRange unowned;
    gboolean borrows_mappings; /* `mappings` is shared with the model that this is a copy of. */
    uint64_t charged_mapping_bytes;
    uint64_t charged_mapping_steps;
    /* `loans` is NULL unless the process has lent or borrowed pages. See loans.h. */
    struct PgLoans *loans;
    /* `aliases` is NULL unless some pages lie elsewhere in the table. See aliases.h. */
    struct PgAliases *aliases;
} PgProcess;

/*
 * Returns the name that the recorder gave the process. Without one, it returns the last part of the
 * command's first word, or else "?". The caller does not own the string.
 */
const char *pg_process_name(const PgProcess *process);

/*
 * Returns the title that the process has written over its arguments, or else its name. The caller
 * does not own the string.
 */
const char *pg_process_title(const PgProcess *process);

/* Returns a thread's name, which lasts until that changes, or NULL if the run does not give it. */
const char *pg_process_thread_name(const PgProcess *process, uint32_t tid);

/* Returns a new string such as "exited with 0", "killed by SIGSEGV" or "running". */
char *pg_process_describe_end(const PgProcess *process);

/*
 * Returns the mapping now at an address, or NULL if there is none. It lasts as long as the model.
 */
const PgMapping *pg_process_mapping(const PgProcess *process, uint64_t address);

/* ---- For the model ---- */

PgProcess *pg_process_new(uint32_t space, uint64_t time_ns, uint64_t *used_bytes);
void pg_process_free(PgProcess *process);

/* Adds a past identity, and copies its strings. */
void pg_process_add_past(PgProcess *process, const PgPastIdentity *identity);

/* Copies a thread's name, as far as the kernel has room for one. NULL ends the thread. */
void pg_process_set_thread_name(PgProcess *process, uint32_t tid, const char *name);

/* Gives the process mappings of its own, if it borrows them. Call it before changing them. */
void pg_process_own_mappings(PgProcess *process);
