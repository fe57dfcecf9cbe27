/* What the eBPF programs and the daemon share: settings, state and the records in the ring. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/producer/file_uses/calls.h"
#include "preload/heap/tables.h"

#define PROBE_PAGE_SHIFT 12
#define PROBE_PID_LIMIT (1u << 22) /* the kernel's PID_MAX_LIMIT */
#define PROBE_MAX_HOOKS 96
#define PROBE_MAX_CPUS 8192
#define PROBE_WINDOW_PAGES 32
#define PROBE_SWAP_TYPES 32
/* A `swap` holds a SwapDevice.id from this bit up, and a slot in the bits below. */
#define PROBE_SWAP_SHIFT 58
#define PROBE_PATH_BYTES 1024
#define PROBE_NAME_BYTES 256
#define PROBE_ARGUMENT_BYTES 4096
#define PROBE_TITLE_RECORD_BYTES 128
#define PROBE_THREAD_NAME_BYTES 16

typedef enum {
    PROBE_SCOPE_TREE,
    PROBE_SCOPE_CGROUP,
    PROBE_SCOPE_ALL,
} ProbeScope;

/* The settings are fixed before loading, so the verifier removes the code that they rule out. */
typedef struct {
    uint64_t cgroup_id;
    uint32_t scope; /* ProbeScope */
    uint32_t stack_depth;
    uint64_t stack_wake_bytes; /* The daemon is woken while its ring of stacks holds this much. */
    uint32_t in_pid_namespace;
    uint32_t own_pid;
    uint64_t files;              /* The system calls on files are recorded. */
    uint64_t hooks_functions;    /* The mode is fentry. */
    uint64_t sees_unmapping;     /* A hook tells when reclaim takes a page from a process. */
    uint64_t locks_name_cgroup;  /* The tracepoints of mmap_lock have a cgroup as argument 1. */
    uint64_t may_follow_heaps;   /* The user has given --heap. */
    uint64_t is_light;           /* Most events are only counted. */
    uint64_t hides_paths;        /* The files of the page cache get no names. */
    int64_t btrfs_root_offset;   /* from a struct inode of btrfs to its subvolume; 0 if not known */
    int64_t btrfs_device_offset; /* from a subvolume to the device that stat() gives for it */
    uint64_t can_cast;           /* The kernel has bpf_rdonly_cast(). */
} ProbeSettings;

typedef struct {
    uint64_t inode;
    uint32_t device; /* in the kernel's encoding: the major number above 20 bits of minor */
    uint32_t generation;
} ProbeInode;

/* The values of Cause in the schema. */
typedef enum {
    PROBE_CAUSE_UNKNOWN,
    PROBE_CAUSE_ZERO,
    PROBE_CAUSE_FILE,
    PROBE_CAUSE_COPY,
    PROBE_CAUSE_SWAP,
    PROBE_CAUSE_HUGE,
    PROBE_CAUSE_SHARED,
    PROBE_CAUSE_SHARED_WRITE,
    PROBE_CAUSE_REUSE,
    PROBE_CAUSE_NUMA,
    PROBE_CAUSE_USERFAULT,
    PROBE_CAUSE_MIGRATION,
    PROBE_CAUSE_SPECIAL,
    PROBE_CAUSE_SPURIOUS,
    PROBE_CAUSE_COUNT
} ProbeCause;

/* With --light, at most this many stacks are captured in a second. */
#define PROBE_SAMPLE_ALLOWANCE 200

typedef struct {
    uint64_t count;
    uint64_t sum_ns;
} ProbeTiming;

/*
 * Both the programs and the daemon write this state. Every pid, here and in records, is as the
 * daemon's namespace sees it.
 */
typedef struct {
    uint64_t lost_count;    /* records that the ring had no room for */
    uint64_t first_lost_ns; /* the time of the first of those since the daemon last cleared this */
    uint64_t unseen_count;  /* faults that ended without the kernel running our program */
    uint64_t detour_counts[PROBE_MAX_HOOKS]; /* see probe/ebpf/gates.c */

    uint64_t awaited_pid; /* a command that is not part of the run until its exec */
    /* Until this is set, some hooks and perf events are missing, so no process joins the run. */
    uint64_t is_recording;

    /* The program `calibrate` finds these five. */
    uint64_t direct_map;
    uint64_t page_array;
    uint64_t pid_namespace;
    uint32_t pid_level;
    uint32_t five_levels;

    /* These are the positions of arguments that have moved between versions of the kernel. */
    uint32_t swap_write_argument;
    uint32_t swap_read_argument;
    uint32_t shared_write_argument;
    uint32_t collapse_order_argument;

    /* The type of each line of /proc/swaps, as the daemon reads it. */
    uint32_t swap_line_count;
    uint8_t swap_line_types[PROBE_SWAP_TYPES];

    /* Every so many pages that other processes bring into the cache are sampled. 0 samples none. */
    uint64_t neighbour_sample_pages;

    uint32_t naming_round; /* The daemon changes this to have every file named again. */

    uint64_t code_salt; /* The daemon changes this to have every Python code object sent again. */

    uint64_t follows_heaps; /* The processes may have the library of --heap. */

    ProbeInode mapped_file; /* the answer of the program `identify_mapping` */

    /* With --light, the programs may still keep whole, sample and time this many events. */
    int64_t whole_allowance;
    int64_t sample_allowance;
    int64_t timing_allowance;
    int64_t bystander_allowance;            /* the faults of others that the timing may slow */
    ProbeTiming timings[PROBE_CAUSE_COUNT]; /* the minor faults that have been timed */
    uint32_t any_bundle;                    /* Some thread may be holding events back. */
    uint32_t is_waking;                     /* The daemon has been woken since its last turn. */

    uint8_t any_new_cpu;
    uint8_t new_cpus[PROBE_MAX_CPUS]; /* set while a CPU comes online */

    uint64_t followed[PROBE_PID_LIMIT / 64];
} ProbeState;

/* The map `wanted_frames` has a bit for each frame whose fate belongs in the recording. */
#define PROBE_FRAME_GROUP 512
typedef struct {
    uint64_t bits[PROBE_FRAME_GROUP / 64];
} ProbeFrameGroup;

typedef enum {
    PROBE_FAULT,
    PROBE_WINDOW,

    /* The records of these types are ProbePages. */
    PROBE_MAP,
    PROBE_UNMAP,
    PROBE_SWAP_OUT,
    PROBE_CACHE_ADD,
    PROBE_CACHE_REMOVE,
    PROBE_SWAP_WRITE,
    PROBE_SWAP_READ,
    PROBE_MIGRATE,
    PROBE_FRAME_FREE,
    PROBE_SLOT_FREE,

    /* The records of these types are ProbeRange. */
    PROBE_MUNMAP,
    PROBE_FORGET,
    PROBE_REPLACE, /* mmap() with MAP_FIXED is about to replace the range. */
    PROBE_FORK_ADVICE,
    PROBE_MREMAP,
    PROBE_DETACH, /* shmdt() is about to remove the segment at the start. */
    PROBE_BRK,

    /* The records of the next three types are ProbeTask. */
    PROBE_FORK,
    PROBE_EXEC,
    PROBE_CGROUP_CHANGE,

    PROBE_EXIT,
    PROBE_FILE,
    PROBE_FILE_STEP,
    PROBE_TITLE,
    PROBE_POPULATE,
    PROBE_POPULATED,
    PROBE_STALL,
    PROBE_KILL,
    PROBE_NEIGHBOUR,
    PROBE_HEAP_MESSAGE,

    /* count_records.h has the records of the next three types. */
    PROBE_COUNTS,
    PROBE_MAJOR,
    PROBE_BUNDLE,

    PROBE_WAKE, /* This record is a ProbeHead, and serves only to wake the daemon. */
} ProbeRecordType;

/* The values of Reason in the schema. */
typedef enum {
    PROBE_REASON_UNKNOWN,
    PROBE_REASON_KSWAPD,
    PROBE_REASON_DIRECT_RECLAIM,
    PROBE_REASON_CGROUP_LIMIT,
    PROBE_REASON_MADVISE,
} ProbeReason;

/* The values of StallKind in the schema. */
typedef enum {
    PROBE_STALL_NONE,
    PROBE_STALL_RECLAIM,
    PROBE_STALL_CGROUP_RECLAIM,
    PROBE_STALL_COMPACTION,
    PROBE_STALL_THROTTLE,
    PROBE_STALL_LOCK,
    PROBE_STALL_READ,
} ProbeStallKind;

typedef struct {
    uint64_t time_ns;
    uint32_t pid; /* the process whose address space the record is about; 0 for none */
    uint32_t tid : 24;
    uint32_t type : 8; /* ProbeRecordType */
} ProbeHead;

enum {
    PROBE_FAULT_MAJOR = 1 << 0,
    PROBE_FAULT_READ = 1 << 1,
    PROBE_FAULT_WRITE = 1 << 2,
    PROBE_FAULT_EXEC = 1 << 3,
    PROBE_FAULT_KERNEL = 1 << 4,
    PROBE_FAULT_NEW_FRAME = 1 << 5, /* The page has another frame than before the fault. */
};

/* What the page table held for a page when its fault began. */
typedef enum {
    PROBE_WAS_UNSEEN, /* No program saw the fault begin. */
    PROBE_WAS_EMPTY,
    PROBE_WAS_SWAPPED,
    PROBE_WAS_MOVING,
    PROBE_WAS_HIDDEN,  /* NUMA balancing had taken all rights from it. */
    PROBE_WAS_WATCHED, /* userfaultfd had protected it, or was asked to fill it. */
    PROBE_WAS_ZERO_PAGE,
    PROBE_WAS_READ_ONLY,
    PROBE_WAS_USABLE,
} ProbePageBefore;

typedef struct {
    ProbeHead head;
    uint64_t address;
    uint64_t ip;
    uint64_t frame;
    uint64_t swap; /* where the page came from */
    uint64_t latency_ns : 48;
    uint64_t flags : 8;
    uint64_t before : 8;      /* ProbePageBefore */
    uint32_t neighbour_pages; /* the other pages that the fault mapped */
    uint32_t stack_key;       /* the `key` of the thread's ProbeStackRecord, or 0 for none */
} ProbeFault;

/* What lies where the process's arguments were. It is sent when that may have changed. */
typedef struct {
    ProbeHead head;
    uint32_t argument_bytes;
    char text[PROBE_TITLE_RECORD_BYTES];
} ProbeTitle;

/*
 * A system call has taken faults without a trap, or may have freed pages that such faults mapped.
 */
typedef struct {
    ProbeHead head;
    uint64_t minor_count;
    uint64_t major_count;
    uint64_t duration_ns;
    uint64_t resident_pages;
    uint64_t ip;
    uint32_t stack_key;
    /* The call may have mapped pages in this range too, which were too many for the ring. */
    uint64_t rest_start, rest_end;
} ProbePopulate;

/* Pages that a system call may have mapped without a trap. Their ProbePopulate follows. */
typedef struct {
    ProbeHead head;
    uint64_t address;
    uint32_t count;
    uint32_t anonymous; /* a bit for each entry that is read-only, and whose page has no file */
    uint64_t entries[PROBE_WINDOW_PAGES];
} ProbePopulated;

/* The neighbours that a fault mapped. */
typedef struct {
    ProbeHead head;
    uint64_t address;
    uint64_t mapped; /* a bit for each entry that is new */
    uint64_t entries[PROBE_WINDOW_PAGES];
} ProbeWindow;

typedef struct ProbePages {
    ProbeHead head;
    uint64_t address;
    uint64_t frame;
    uint64_t old_frame;
    uint64_t swap;
    ProbeInode file;
    uint64_t file_page;
    uint32_t count;
    uint8_t reason; /* ProbeReason */
    bool shared_memory;
    bool is_written; /* A call that writes has added the page to the cache. */
} ProbePages;

typedef struct {
    ProbeHead head;
    uint64_t start;
    uint64_t size_bytes;
    uint64_t new_start;
    uint64_t new_size_bytes;
    uint32_t advice;
    bool keeps_old; /* mremap() was called with MREMAP_DONTUNMAP. */
} ProbeRange;

/* A path's names, last one first, each ending in a zero byte. */
typedef struct {
    uint32_t size_bytes;
    bool complete;
    char names[PROBE_PATH_BYTES + PROBE_NAME_BYTES];
} ProbePath;

typedef struct {
    ProbeHead head;
    uint32_t parent_pid;
    uint32_t argument_bytes;
    uint64_t anonymous_pages; /* The process has this many already. */
    bool shares_memory;       /* The child uses its parent's memory, as after vfork. */
    bool followed;
    bool is_32_bit;
    ProbePath cgroup;
    char arguments[]; /* This takes PROBE_ARGUMENT_BYTES after an exec, and is absent otherwise. */
} ProbeTask;

typedef struct {
    ProbeHead head;
    uint32_t wait_status;
} ProbeExit;

typedef struct {
    ProbeHead head;
    ProbeInode file;
    uint64_t size_bytes;
    uint32_t system_device; /* the file system's device, which differs from a subvolume's */
    ProbePath path;         /* from the root of its file system */
} ProbeFileName;

typedef struct ProbeStall {
    ProbeHead head;
    uint64_t duration_ns;
    uint64_t frame;
    ProbeInode file; /* With --light, this and `file_page` stand in for `frame`. */
    uint64_t file_page;
    uint32_t holder_pid;
    uint32_t holder_tid;
    char holder_name[PROBE_THREAD_NAME_BYTES];
    uint8_t kind; /* ProbeStallKind */
    bool in_fault;
} ProbeStall;

typedef struct {
    ProbeHead head;
    uint64_t resident_pages;
    uint64_t limit_pages;
    bool by_cgroup;
    ProbePath cgroup;
} ProbeKill;

/* A process that is not followed has added pages to the cache, or has dropped some. */
typedef struct {
    ProbeFileName file; /* Its head is that of the whole record. */
    uint64_t page_count;
    bool is_written;
    bool is_dropped;
    char name[PROBE_THREAD_NAME_BYTES];
    ProbePath cgroup;
} ProbeNeighbour;

/*
 * A step of a system call on a file. `texts` holds the path, then the names of the folder, and then
 * the names of the file that an open led to.
 */
typedef struct {
    ProbeHead head;
    PgFileStep step;
    uint32_t text_bytes; /* The record ends after this many bytes of `texts`. */
    uint16_t path_bytes;
    uint16_t folder_bytes;
    char texts[3 * PG_FILE_PATH_BYTES + PROBE_NAME_BYTES];
} ProbeFileStep;

/* A message of the library of --heap. HeapMessageKind says what `a` and `b` are. */
typedef struct {
    ProbeHead head;
    uint32_t kind; /* HeapMessageKind */
    uint32_t stack_key;
    uint64_t a;
    uint64_t b;
    uint64_t payload[]; /* If the message sends some memory, this holds its `b` bytes. */
} ProbeHeapMessage;

/* Adds a word to a hash. */
static inline uint64_t probe_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* ---- x86-64 page-table entries ---- */

#define PROBE_ENTRY_PRESENT 0x1
#define PROBE_ENTRY_WRITABLE 0x2
#define PROBE_ENTRY_PROT_NONE 0x100
#define PROBE_ENTRY_SPECIAL                                                                        \
    0x200 /* The frame has no folio of its own, as the zero page has none. */
#define PROBE_ENTRY_WATCHED 0x400                    /* userfaultfd has protected the page. */
#define PROBE_ENTRY_ADDRESS UINT64_C(0x3ffffffff000) /* Memory encryption uses the bits above. */

/*
 * Returns an entry's frame, or 0 if it has none. As a defence against L1TF, an entry that is not
 * present holds its frame or slot inverted.
 */
static inline uint64_t probe_entry_frame(uint64_t entry)
{
    if (entry & PROBE_ENTRY_PRESENT)
        return (entry & PROBE_ENTRY_ADDRESS) >> PROBE_PAGE_SHIFT;
    return entry & PROBE_ENTRY_PROT_NONE ? (~entry & PROBE_ENTRY_ADDRESS) >> PROBE_PAGE_SHIFT : 0;
}

/* The types from here on mark migration, device memory and the like. */
#define PROBE_FIRST_SPECIAL_SWAP_TYPE 23
#define PROBE_MARKER_SWAP_TYPE 31 /* The page is absent, and userfaultfd has protected it. */

static inline uint64_t probe_entry_swap(uint64_t entry)
{
    uint64_t type = entry >> 59;
    if (!entry || entry & (PROBE_ENTRY_PRESENT | PROBE_ENTRY_PROT_NONE) ||
        type >= PROBE_FIRST_SPECIAL_SWAP_TYPE)
        return 0;
    return (type + 1) << PROBE_SWAP_SHIFT | ~entry << 5 >> 14;
}
