/* Perf events on every CPU, and their rings, read as one stream in the order of time. */
#pragma once

#include <linux/perf_event.h>

#include "probe/recorder.h"

typedef struct ProbeRings ProbeRings;

typedef enum {
    PROBE_RINGS_OF_MAPPINGS, /* mappings, execs, forks and exits */
    PROBE_RINGS_OF_FAULTS,   /* mappings, execs, forks, exits, and each fault in user code */
    PROBE_RINGS_OF_CODE,     /* executable mappings, each of which wakes the reader at once */
    /* Each fault's registers and stack. A sample here is written just after its fault's. */
    PROBE_RINGS_OF_STACKS,
} ProbeRingsKind;

/* A reader is called with each record and its time. The record lasts until the reader returns. */
typedef void (*ProbeRingReader)(const struct perf_event_header *record, uint64_t time_ns,
                                void *data);

typedef struct {
    struct perf_event_header header;
    uint64_t id;
    uint64_t ip;
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t address;
    /*
     * A stack goes on with the call chain, the registers and the copy of the stack, as
     * <linux/perf_event.h> lays them out. A spare stack lacks the copy.
     */
    uint64_t rest[];
} ProbeSample;

/* The registers of a sample of a stack: all the general ones, and the instruction pointer. */
#define PROBE_SAMPLED_REGISTERS 0xff01ff
#define PROBE_SAMPLED_REGISTER_COUNT 17

/*
 * Opens rings for a command and its children, or for the whole machine if the target is not a
 * command. Returns NULL and sets `error` if the kernel refuses.
 */
ProbeRings *probe_rings_open(const ProbeRequest *request, ProbeRingsKind kind, GError **error);
void probe_rings_free(ProbeRings *rings);

/*
 * The events of the whole machine do not follow a CPU that comes online. This function replaces
 * that CPU's events and its ring, and drops whatever was still unread there. Returns FALSE if the
 * new ones cannot be opened, as while the CPU is offline.
 */
gboolean probe_rings_renew_cpu(ProbeRings *rings, int cpu);

/*
 * Runs eBPF programs on each minor and major fault of the processes that the rings watch. Returns
 * FALSE and sets `error` if the kernel refuses.
 */
gboolean probe_rings_run_on_faults(ProbeRings *rings, int minor_program, int major_program,
                                   GError **error);

/* Replaces the program for minor faults, on the CPUs that allow it. 0 stands for none. */
void probe_rings_run_on_minor_faults(ProbeRings *rings, int program);

/*
 * Tells whether the events belong to a command and its children, and not to the CPUs. A light run
 * opens events as it goes, which the children would not inherit.
 */
static inline gboolean probe_rings_are_inherited(const ProbeRequest *request)
{
    return request->target == PROBE_TARGET_COMMAND && !request->is_light;
}

/* Returns a descriptor, which the rings own, that is readable when a ring is filling up. */
int probe_rings_wake_fd(const ProbeRings *rings);

/* Converts a time from the clock of the first time namespace, which the kernel uses, to ours. */
uint64_t probe_rings_our_time_ns(const ProbeRings *rings, uint64_t kernel_time_ns);

/* Gives `reader` the records up to `until_ns`, oldest first. That time must have passed. */
void probe_rings_read(ProbeRings *rings, uint64_t until_ns, ProbeRingReader reader, void *data);

gboolean probe_rings_is_major(const ProbeRings *rings, const ProbeSample *sample);

/* Returns the size of the page that a fault mapped, or 0 if this kernel does not say. */
uint64_t probe_rings_page_bytes(const ProbeRings *rings, const ProbeSample *sample);

/* Notes the loss that a PERF_RECORD_LOST tells of. */
void probe_rings_report_loss(ProbeRings *rings, const struct perf_event_header *record,
                             ProbeOutput *output);

/* Returns what the user can do about rings that fill up. */
const char *probe_rings_advice(const ProbeRings *rings);

/*
 * A sample takes its whole room in the ring, however small its stack is. So the rings of stacks
 * have an event for each of these sizes, of which one is on. At first that is the largest.
 */
#define PROBE_COPY_SIZE_COUNT 3
#define PROBE_COPY_BYTES(size) (32768u >> 2 * (size))
void probe_rings_set_copy_size(ProbeRings *rings, int size);

/*
 * Returns whether any record has been dropped. A ring tells of a loss only once it has room again,
 * so this asks the kernel, which can answer from Linux 6.0 on.
 */
gboolean probe_rings_have_dropped(const ProbeRings *rings);

/* Stops all events. */
void probe_rings_disable(ProbeRings *rings);

/* Reports what was dropped so late that no record in the ring says so. */
void probe_rings_report_last_loss(ProbeRings *rings, ProbeOutput *output);

/* Returns whether samples tell the sizes of their pages, as they do from Linux 5.11 on. */
gboolean probe_rings_have_page_sizes(const ProbeRings *rings);

/*
 * Returns whether each fault brings a spare stack, for the case that its copy is dropped. That has
 * the registers and the chain of frame pointers. Small rings have no room for it.
 */
gboolean probe_rings_have_spare_stacks(const ProbeRings *rings);
