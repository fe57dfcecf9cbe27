/* One address space of a run, and the process that had it. A pid has a new one after each exec. */
#pragma once

#include "lib/base/table.h"
#include "lib/model/aliases.h"
#include "lib/recording/item.h"
#include "lib/symbols/address_space.h"

typedef enum {
    PG_PAGE_FRESH,    /* nothing has happened to it since it was mapped */
    PG_PAGE_TOUCHED,  /* the program has used it; what the kernel did is not known */
    PG_PAGE_RESIDENT, /* `location` is its frame, if that is known */
    PG_PAGE_SWAPPED,  /* `location` is its slot */
    PG_PAGE_EVICTED,  /* it had a frame, and lost it */
    PG_PAGE_STATE_COUNT
} PgPageState;

typedef struct {
    uint64_t location : 48;
    uint64_t swap_device : 8;
    uint64_t state : 8;   /* PgPageState */
    uint32_t order;       /* it was the process's nth page to have an event; 0 if only inherited */
    uint16_t event_count; /* touches and faults; stops at the largest value */
    uint8_t accesses;     /* a bit for each Pagein__Access of those */
} PgPage;

/* An access by the program: which byte it wanted, and which code wanted it. */
typedef struct {
    uint64_t address;
    uint64_t ip;
    uint32_t stack;
    Pagein__Access access;
} PgTrigger;

static inline PgTrigger pg_trigger_of(const PgEvent *event)
{
    return (PgTrigger){event->address, event->ip, event->stack, event->access};
}

/* A name and a cgroup that a process had together, until it changed one of them. */
typedef struct {
    char *name;
    char *cgroup;
    uint64_t until_ns;
} PgPastIdentity;

/* A process keeps only this many of its latest past identities. */
#define PG_MAX_PAST_IDENTITIES 64

/* Only the model changes it. */
typedef struct {
    uint32_t space;
    uint32_t parent_space;
    uint32_t pid; /* 0 if its start was lost */
    uint32_t parent_pid;
    Pagein__Origin origin;
    GStrv command; /* never NULL */
    char *name;    /* NULL if the command gives it; see pg_process_name() */
    char *cgroup;  /* never NULL */
    GArray *past;  /* PgPastIdentity, the oldest first. It is NULL until there is one. */
    uint32_t word_bits;

    uint64_t start_time_ns;
    uint64_t first_touch_time_ns; /* 0 until then */
    uint64_t end_time_ns;
    gboolean ended;
    Pagein__Ending ending;
    uint32_t status;

    uint64_t instructions; /* at its latest item */
    PgTrigger latest_fault;
    uint64_t totals[PG_KIND_COUNT]; /* Each is a sum of pg_event_amount(), as in reports. */
    uint32_t page_order;            /* of its latest page */
    uint64_t pages_by_state[PG_PAGE_STATE_COUNT]; /* but for PG_PAGE_FRESH */

    /* Both stay as they were when the process ended, but for the pages that it only inherited. */
    PgAddressSpace *mappings; /* with their history */
    PgTable *pages;           /* PgPage, by address / page size; read it after pg_model_settle() */

    gboolean borrows_mappings; /* from the model that this one is a copy of */
    uint64_t charged_mapping_bytes;
    uint64_t charged_mapping_steps;
    struct PgLoans *loans; /* NULL unless it has lent or borrowed pages; see loans.h */
    struct PgAliases
        *aliases; /* NULL unless some pages lie elsewhere in the table; see aliases.h */
} PgProcess;

/* The name that its recorder gave, or else the last part of its command's first word, or "?". */
const char *pg_process_name(const PgProcess *process);

/* A new string such as "exited with 0", "killed by SIGSEGV" or "running". */
char *pg_process_describe_end(const PgProcess *process);

/* The mapping at an address now, or NULL. It lasts as long as the model. */
const PgMapping *pg_process_mapping(const PgProcess *process, uint64_t address);

/* ---- For the model ---- */

PgProcess *pg_process_new(uint32_t space, uint64_t time_ns, uint64_t *used_bytes);
void pg_process_free(PgProcess *process);

/* Adds a past identity, and copies its strings. */
void pg_process_add_past(PgProcess *process, const PgPastIdentity *identity);

/* Call it before changing the mappings. */
void pg_process_own_mappings(PgProcess *process);
