/*
 * The breakpoints in one address space, which processes share after vfork. Whether one is still set
 * is read from the memory itself, so that threads and fork need no book-keeping.
 */
#pragma once

#include "probe/track/file_steps.h"

/* Other modules may read these fields. */
typedef struct {
    int memory_fd;
    int open_error;      /* the errno of opening `memory_fd`, or 0 */
    gboolean is_bare;    /* The code has no breakpoints, and gets none. */
    int suspensions;     /* While this is above 0, the code has no breakpoints. */
    GArray *ranges;      /* where files were mapped as code, oldest first */
    GHashTable *dormant; /* the size of each file mapping that was not made as code, by address */
    uint64_t vdso_start; /* 0 if there is no vDSO */
    uint64_t vdso_end;
    GHashTable *known_sites; /* a GArray of ProbeSite for each PgFile; shared by the whole run */
} ProbeCode;

typedef enum {
    PROBE_HIT_NONE,  /* No breakpoint belongs at the address. */
    PROBE_HIT_FIRST, /* There was a breakpoint, and it is now removed. */
    PROBE_HIT_LATE,  /* The breakpoint had been removed already. */
} ProbeHit;

ProbeCode *probe_code_new(pid_t pid, GHashTable *known_sites, gboolean is_bare);

/* Returns a new ProbeCode for process `pid`, which has a copy of its parent's memory. */
ProbeCode *probe_code_fork(const ProbeCode *parent, pid_t pid);

ProbeCode *probe_code_ref(ProbeCode *code);
void probe_code_unref(ProbeCode *code);

/* Describes the mappings of a process that has just exec'd, and sets their breakpoints. */
void probe_code_add_program(ProbeCode *code, const ProbeTracee *tracee);

/* Describes the file that was just mapped at `address` from `fd`, and sets its breakpoints. */
void probe_code_add_library(ProbeCode *code, const ProbeTracee *tracee, uint64_t address, int fd);

/*
 * Remembers a dormant mapping: a file that was mapped, but not as code. A size of 0 forgets the
 * mapping.
 */
void probe_code_note_dormant(ProbeCode *code, uint64_t address, uint64_t size_bytes);

/* Sets the breakpoints of any dormant mapping in a range that has just been made executable. */
void probe_code_wake(ProbeCode *code, const ProbeTracee *tracee, uint64_t address,
                     uint64_t size_bytes);

ProbeHit probe_code_take(const ProbeCode *code, uint64_t address);

/*
 * Removes every breakpoint for good. Those that threads have already run into can still be taken.
 * Here and below, `tid` is a living thread that uses the memory.
 */
void probe_code_make_bare(ProbeCode *code, pid_t tid);

/*
 * Removes every breakpoint until the matching probe_code_resume(). That call sets them all again,
 * even those that were hit before.
 */
void probe_code_suspend(ProbeCode *code, pid_t tid);
void probe_code_resume(ProbeCode *code, pid_t tid);
