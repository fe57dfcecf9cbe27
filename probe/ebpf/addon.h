/*
 * An add-on is a part of the eBPF recorder that only some runs have. It looks at the processes from
 * time to time, and writes notes of its own.
 */
#pragma once

#include "probe/ebpf/loader.h"

typedef struct ProbeAddon ProbeAddon;

/* An add-on's own struct has this as its first member. */
struct ProbeAddon {
    PgFacts facts; /* The run holds these facts because of the add-on. */
    /*
     * This is called once the processes that run already have been described, and before a command
     * is let go. The add-on borrows `recorder` and `processes` until it is freed.
     */
    void (*start)(ProbeAddon *addon, ProbeRecorder *recorder, ProbeProcesses *processes);
    /*
     * This is called every few milliseconds, just after the kernel's records have been passed on.
     * It must be brief, or else call the recorder's `drain` as it goes, since the rings fill
     * meanwhile. The last call comes after the last record, and has `is_last`.
     */
    void (*tick)(ProbeAddon *addon, gboolean is_last);
    void (*free)(ProbeAddon *addon);
};

/*
 * Returns a new add-on, which borrows `request` and `programs`. It may add new strings to
 * `limitations`. Returns NULL if the run has no use for the add-on. If the user has asked for it
 * and it cannot work, it returns NULL and sets `error`.
 */
typedef ProbeAddon *ProbeAddonOpen(const ProbeRequest *request, ProbePrograms *programs,
                                   GPtrArray *limitations, GError **error);

ProbeAddonOpen probe_sampler_open; /* probe/samples/ writes Sample notes. */
ProbeAddonOpen probe_heap_open;    /* probe/heap/ writes HeapPages notes. */
ProbeAddonOpen probe_bill_open;    /* probe/bill/ writes Bill and Cached notes. */
