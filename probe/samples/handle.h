/*
 * The calls that clear another process's accessed bits. Each takes the lock of its address space,
 * for which the process may then have to wait, so each is kept short.
 */
#pragma once

#include "probe/samples/tables.h"

/* /proc/PID/clear_refs can clear either half of an address space by itself. */
typedef enum {
    PROBE_HALF_ANONYMOUS,
    PROBE_HALF_FILES, /* Shared memory is here too, as is a private copy of a file's page. */
    PROBE_HALF_COUNT
} ProbeHalf;

/* An address space that is open for sampling. */
typedef struct {
    const ProbeTables *tables;
    pid_t pid;
    int pagemap;
    int pidfd;
    int refusal; /* the errno with which the kernel has denied us a call, or 0 */
} ProbeHandle;

/* Returns FALSE if the process has gone or is refused. Close the handle in either case. */
gboolean probe_handle_open(ProbeHandle *handle, const ProbeTables *tables, pid_t pid);
void probe_handle_close(ProbeHandle *handle);

/*
 * Clears the bits of one half, or of both if `half` is PROBE_HALF_COUNT, and does not flush the
 * TLB. It holds the lock for the whole walk. Returns the CPU time that this took, or 0 on failure.
 */
uint64_t probe_handle_clear_half(ProbeHandle *handle, ProbeHalf half);

/* Clears the bits of a range with MADV_COLD, which flushes them too. Returns FALSE on failure. */
gboolean probe_handle_clear_range(ProbeHandle *handle, uint64_t start, uint64_t end);

/*
 * Applies MADV_COLD to one page, `count` times over in one call. Any thread may call it. Returns 0
 * or an errno.
 */
#define PROBE_MAX_REPEATS 16
int probe_handle_repeat_advice(const ProbeHandle *handle, uint64_t address, guint count);

/* Keeps `cause`, an errno, as the handle's refusal if it says that we lack a right. */
void probe_handle_note_failure(ProbeHandle *handle, int cause);

/*
 * Waits a moment for the lock to be free for a writer, or for a reader. Returns FALSE if it is not.
 * To queue behind a long holder would hold up the process's other threads, and the probe's rings.
 */
gboolean probe_handle_await_lock(const ProbeHandle *handle, gboolean writes);

/*
 * Gives the calling thread a real-time priority, so that it is not preempted while it holds the
 * lock. Returns whether it did, in which case probe_end_urgency() takes it back.
 */
gboolean probe_begin_urgency(int priority);
void probe_end_urgency(gboolean has_begun);
