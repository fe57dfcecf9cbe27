/* Perf events on every CPU, and their rings, read as one stream in the order of time. */
#pragma once

#include <linux/perf_event.h>

#include "recorder.h"

typedef struct ProbeRings ProbeRings;

typedef struct {
    void (*sample)(const void *sample, gboolean major, void *data); /* gets a ProbeSample */
    void (*other)(const struct perf_event_header *record, void *data);
    void *data;
} ProbeRingReader;

typedef struct {
    struct perf_event_header header;
    uint64_t id;
    uint64_t ip;
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t address;
    uint64_t stack_count; /* these two only if stacks were asked for */
    uint64_t stack[];
} ProbeSample;

/*
 * Rings that get the mappings, execs, forks and exits of a command and its children, or else of
 * the whole machine. With `sample_faults` they get each fault in user code too.
 */
ProbeRings *probe_rings_open(const ProbeRequest *request, gboolean sample_faults, GError **error);
void probe_rings_free(ProbeRings *rings);

/* Runs eBPF programs on each minor and major fault of the same processes. */
gboolean probe_rings_run_on_faults(ProbeRings *rings, int minor_program, int major_program,
                                   GError **error);

/* Readable when a ring is filling up. */
int probe_rings_wake_fd(const ProbeRings *rings);

/* The kernel stamps its records by the first time namespace's clock. This gives the time by ours.
 */
uint64_t probe_rings_our_time_ns(const ProbeRings *rings, uint64_t kernel_time_ns);

/* Reads the records up to a time that has passed, with `output` at the time of each. */
void probe_rings_read(ProbeRings *rings, uint64_t until_ns, ProbeOutput *output,
                      const ProbeRingReader *reader);

/* Stops all events. */
void probe_rings_disable(ProbeRings *rings);

/* Reports what was dropped so late that no record in the ring says so. */
void probe_rings_report_last_loss(ProbeRings *rings, ProbeOutput *output);
