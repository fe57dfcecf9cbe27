/*
 * The breakpoints in one process's memory. Whether one is still set is read from the memory itself,
 * so that threads, fork and vfork need no book-keeping.
 */
#pragma once

#include "processes.h"

typedef struct {
    pid_t pid;
    int memory_fd;
    GArray *ranges;      /* where files were mapped as code, oldest first */
    uint64_t vdso_start; /* 0 if it has none */
    uint64_t vdso_end;
    GHashTable *known_sites; /* a GArray of ProbeSite for each PgFile; shared by the whole run */
} ProbeCode;

typedef enum {
    PROBE_HIT_NONE,  /* no breakpoint belongs there */
    PROBE_HIT_FIRST, /* there was one, and it is now removed */
    PROBE_HIT_LATE,  /* it had been removed already */
} ProbeHit;

/*
 * With a `parent`, for a process that has a copy of its memory. Returns 0, or the errno of opening
 * that memory.
 */
int probe_code_init(ProbeCode *code, pid_t pid, GHashTable *known_sites, const ProbeCode *parent);
void probe_code_clear(ProbeCode *code);

/* Describes the mappings of a process that has just exec'd, and sets their breakpoints. */
void probe_code_add_program(ProbeCode *code, ProbeProcesses *processes);

/* Likewise for the file that thread `tid` has just mapped at `address`, from its descriptor `fd`.
 */
void probe_code_add_library(ProbeCode *code, ProbeProcesses *processes, pid_t tid, uint64_t address,
                            int fd);

ProbeHit probe_code_take(const ProbeCode *code, uint64_t address);

/* Removes every breakpoint. Those that threads have already run into can still be taken. */
void probe_code_remove_all(const ProbeCode *code, pid_t tid);
