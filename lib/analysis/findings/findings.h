/*
 * What happened in a run: who waited, for how long, and because of whom. Every output shows these
 * same findings. docs/reference/findings.md gives the rule behind each kind.
 */
#pragma once

#include "lib/analysis/pass.h"

typedef enum {
    PG_FINDING_CACHE_PRESSURE,
    PG_FINDING_MEMORY_PRESSURE,
    PG_FINDING_CGROUP_LIMIT,
    PG_FINDING_OOM_KILL,
    PG_FINDING_COLD_START,
    PG_FINDING_COPY_ON_WRITE,
    PG_FINDING_CHURN,
    PG_FINDING_STALL,
    PG_FINDING_KIND_COUNT
} PgFindingKind;

/* Returns the name that a kind has in JSON, such as "cache-pressure". */
const char *pg_finding_kind_name(PgFindingKind kind);

/* Returns the title under which people see a kind, such as "Cache pressure". */
const char *pg_finding_kind_title(PgFindingKind kind);

typedef struct {
    uint32_t space;
    uint32_t pid;
    const char *name;
    const char *cgroup; /* It is NULL if the run does not say. */
    uint64_t waited_ns; /* It means nothing unless the finding `knows_wait`. */
} PgVictim;

/* A member is 0 or NULL if the evidence does not give it. */
typedef struct {
    uint32_t pid;
    const char *name;
    const char *cgroup;
    const char *file;
} PgCulprit;

/* Code that had brought in memory which a process still held when the kernel killed it. */
typedef struct {
    uint32_t pid;
    const char *name; /* This is the name of the process. */
    uint64_t size_bytes;
    uint32_t depth;
    const PgStackFrame *const *frames; /* innermost first */
} PgGrownStack;

/* One of the largest owners of memory at a kill, as `pagein memory` would name it. */
typedef struct {
    PgGrownStack stack; /* Its `name` is NULL for a file. */
    const char *kind;   /* This is as from pg_owner_kind_name(). */
    const char *label;
} PgKilledOwner;

/* The sentences hold names as the run has them, so make them printable before showing them. */
typedef struct {
    PgFindingKind kind;
    const char *text;    /* This says when, who waited for what, and who caused it. */
    const char *advice;  /* This is one thing to try. */
    GPtrArray *evidence; /* These are further sentences, with the figures behind `text`. */
    /* These printable lines for a shell carry the advice out. Only a cold start has any. */
    GPtrArray *commands;
    uint64_t
        saving_ns; /* The commands may save about this much. It is 0 if there is no estimate. */

    uint64_t from_ns; /* The span is on the clock of the run's items. */
    uint64_t until_ns;
    gboolean is_current; /* It was still going on at the latest moment of the run. */
    gboolean knows_wait; /* The run holds the time that was lost. */
    uint64_t waited_ns;

    GArray *victims; /* PgVictim; the one that waited longest comes first. */
    gboolean has_culprit;
    PgCulprit culprit;
    /* These are the uint32_t spaces of the victims and culprits, in rising order. */
    GArray *spaces;
    GArray *stacks; /* PgGrownStack, the largest first. Only a kill has any. */
    GArray *owners; /* PgKilledOwner, the largest first. Only a kill has any. */
} PgFinding;

/* It owns all that it points to, so it can outlive the analysis or go to another thread. */
typedef struct {
    GPtrArray *list; /* PgFinding. Kills come first, and then the longest waits. */

    /*
     * If `list` is empty, this sentence stands in its place. It says either that nothing stands
     * out, or that the run cannot tell. Otherwise it is NULL.
     */
    const char *verdict;
    gboolean is_judged; /* The run holds enough for there to be findings at all. */
    /*
     * These sentences say how much of the waiting no finding explains, what the kernel's own
     * figures are, and what the run cannot show.
     */
    GPtrArray *remarks;

    /* These two mean nothing unless the run `is_judged`. */
    uint64_t waited_ns; /* This is all the time that threads spent in faults and stalls. */
    uint64_t unexplained_ns;

    /* These are the kernel's figures of memory pressure (PSI) for the whole machine. */
    gboolean knows_pressure;
    uint64_t pressure_some_ns;
    uint64_t pressure_full_ns;

    GStringChunk *strings;
    GPtrArray *blocks;
} PgFindings;

typedef struct PgInquiry PgInquiry;

/*
 * The result of this analysis is a PgInquiry. The pass's filter chooses whose waiting counts, and
 * when. A culprit is looked for in the whole run.
 */
extern const PgAnalysis pg_findings_analysis;

/* Gives the name of the run's source, for commands to read it again. Without it they say RUN. */
void pg_inquiry_name_source(PgInquiry *inquiry, const char *name);

/* Returns the findings of the run so far. It may be called between any two steps. */
PgFindings *pg_inquiry_findings(PgInquiry *inquiry);

void pg_findings_free(PgFindings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgFindings, pg_findings_free)
