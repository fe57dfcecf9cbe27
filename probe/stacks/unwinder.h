/*
 * Turns what the kernel has captured into the stacks of the run, for eBPF and for perf events
 * alike. The copied bytes of a stack go no further than here.
 */
#pragma once

#include "probe/stacks/captures.h"
#include "probe/track/processes.h"

/* What an unwinder can tell a kernel that walks stacks itself. All of it may be left as zero. */
typedef struct {
    ProbeRuleSet *rules;
    uint64_t *code_salt;
} ProbePupil;

/* Returns a new unwinder of at most `depth` native frames, which borrows `processes`. */
ProbeUnwinder *probe_unwinder_new(ProbeProcesses *processes, uint32_t depth, ProbeCaptureFeed feed,
                                  ProbePupil pupil);
void probe_unwinder_free(ProbeUnwinder *unwinder);

/* Returns the id of an event's stack. One that was lost has only the event's own `ip`. */
uint32_t probe_unwinder_stack_of(ProbeUnwinder *unwinder, ProbeProcess *process,
                                 const PgEvent *event, ProbeStackTicket ticket);

/*
 * Returns the stack of a thread that is in the library of --heap, from the library's caller on.
 * Returns NULL if it was lost. The stack lasts until the next call of the unwinder.
 */
const PgStack *probe_unwinder_callers(ProbeUnwinder *unwinder, ProbeProcess *process, uint32_t tid,
                                      ProbeStackTicket ticket);

/* Lets go of every PgFile, so that any may be freed. */
void probe_unwinder_forget_files(ProbeUnwinder *unwinder);

/* Reads the feed, which otherwise waits for a fault or for its ring to fill. */
void probe_unwinder_tick(ProbeUnwinder *unwinder);

/* Tells the user how many stacks were lost on their way, if any were. */
void probe_unwinder_say_losses(const ProbeUnwinder *unwinder, const char *advice);
