/* The records of --light, which the programs and the daemon share. */
#pragma once

#include "probe/ebpf/bpf/shared.h"

/* A thread's faults are counted by cause, and apart for writes. */
#define PROBE_FAULT_CLASSES (2 * PROBE_CAUSE_COUNT)
#define PROBE_FAULT_CLASS(cause, is_write) (2 * (cause) + (is_write))

/* These only ever rise, modulo 2^32, so the next record makes up for one that was lost. */
typedef struct {
    uint32_t faults[PROBE_FAULT_CLASSES]; /* the minor faults that had a trap */
    uint32_t told_major_count;            /* the major faults that have had records of their own */
    uint32_t heap_count;                  /* the faults in the heap */
    uint32_t remap_count; /* the faults that were the first after a change to the mappings */
} ProbeTallies;

/* What a thread has done so far. */
typedef struct {
    ProbeHead head;
    uint64_t task;     /* Unlike its id, this address stays the same through an exec. */
    uint64_t start_ns; /* The thread began at this time. */
    uint64_t minor_count, major_count; /* These are the kernel's own counts. */
    uint32_t generation; /* It changes when `tallies` start again, and is 0 if there are none. */
    bool is_last;        /* The thread is ending. */
    bool is_in_fault; /* The kernel may have counted a major fault whose record is yet to come. */
    bool has_size;    /* The process has an address space of its own, which the rest describes. */
    uint64_t resident_pages;
    uint64_t peak_pages; /* The kernel raises this to `resident_pages` before it takes any away. */
    uint64_t anonymous_pages;
    /* Since its record before, the thread has seen that number fall this low, and rise this high.
     */
    uint64_t least_pages, most_pages;
    /* The thread is beginning a fault that is sampled, unless `sample_ip` is 0. */
    uint64_t sample_ip;
    uint32_t sample_stack_key;
    uint32_t sample_class;
    ProbeTallies tallies;
} ProbeCounts;

typedef enum {
    PROBE_AREA_UNKNOWN,
    PROBE_AREA_ANONYMOUS,
    PROBE_AREA_HEAP,
    PROBE_AREA_STACK,
    PROBE_AREA_SHARED_MEMORY,
    PROBE_AREA_SPECIAL,
    PROBE_AREA_FILE,
} ProbeAreaKind;

/* A major fault, with the mapping that it happened in. */
typedef struct {
    ProbeHead head;
    uint64_t address;
    uint64_t ip;
    uint64_t swap;
    uint64_t latency_ns;
    uint64_t area_start, area_end, area_page; /* The mapping begins at `area_page` of its file. */
    ProbeInode file;
    uint32_t stack_key;
    uint8_t cause;     /* ProbeCause */
    uint8_t flags;     /* as in ProbeFault */
    uint8_t area_kind; /* ProbeAreaKind */
    uint8_t protection : 3;
    uint8_t is_shared : 1;
} ProbeMajor;

typedef enum {
    PROBE_BUNDLE_OF_CACHE_ADDS = 1,
    PROBE_BUNDLE_OF_CACHE_REMOVES,
    PROBE_BUNDLE_OF_SWAP_OUTS,
    PROBE_BUNDLE_OF_MAJORS,
    PROBE_BUNDLE_OF_STALLS,
} ProbeBundleKind;

/* Events that are alike, and that one thread has caused. */
typedef struct ProbeBundle {
    ProbeHead head;
    union {
        ProbeInode file;
        struct {
            uint32_t holder_pid, holder_tid; /* These are for PROBE_STALL_LOCK. */
        };
    };
    union {
        struct {
            uint8_t kind;    /* ProbeBundleKind; 0 if the bundle is empty */
            uint8_t detail;  /* a ProbeReason, a ProbeCause or a ProbeStallKind */
            bool is_written; /* The pages or the faults were those of writes. */
            bool is_counted; /* Otherwise the bundle is a run of pages from `place` on. */
        };
        uint32_t traits;
    };
    uint32_t count;
    union {
        uint64_t place; /* a page of the file, or a `swap` */
        uint64_t duration_ns;
    };
} ProbeBundle;
