/* What the programs of probe/ebpf/bpf/bill.h share with probe/bill/. */
#pragma once

#include "probe/ebpf/bpf/shared.h"

#define PROBE_CHARGED_RUNS 1024
#define PROBE_CHARGED_RUN_PAGES 512

/* Consecutive frames that hold consecutive pages of a file, and are charged to the cgroup. */
typedef struct {
    ProbeInode file;
    uint64_t frame;
    uint64_t file_page;
    uint32_t count;
    bool is_shared_memory;
} ProbeChargedRun;

/* This is the one value of the map `bill_walk`. */
typedef struct {
    /* The daemon sets these three, and `bill_find_pages` moves `frame` on towards `end_frame`. */
    uint64_t frame;
    uint64_t end_frame;
    bool takes_only_shared_memory;

    /* Neighbouring frames mostly have the same charge, so the latest verdict is kept. */
    bool is_charge_ours;
    uint64_t judged_charge;

    uint64_t run_count;
    ProbeChargedRun runs[PROBE_CHARGED_RUNS];
    ProbeFileName name; /* This is the answer of `bill_name_file`. */
} ProbeBillWalk;
