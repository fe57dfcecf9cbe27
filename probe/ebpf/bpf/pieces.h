/* The ring of stacks, and the copying of a process's memory into it. */
#pragma once

#include "probe/ebpf/bpf/stack_records.h"
#include "probe/ebpf/bpf/threads.h"

/* The daemon sets this map's size before it loads it. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} stack_ring SEC(".maps");

/*
 * A stack is too large for the program's own, so it is built in a draft. Each CPU has several,
 * since a program can be preempted. What the loops keep is here too, where the verifier does not
 * follow it.
 */
#define STACK_DRAFT_COUNT 8
#define STACK_WINDOW_BYTES UINT64_C(2048)
#define MET_CODE_BITS 6
#define MET_CODE_COUNT (1u << MET_CODE_BITS)

/* Linux 6.1 takes a pointer to a structure without a tag for the program's context. */
typedef struct MemoryWindow {
    uint64_t words[STACK_WINDOW_BYTES / sizeof(uint64_t)];
} MemoryWindow;

typedef struct {
    uint64_t is_taken;
    uint64_t hash;
    bool is_complete; /* The walk needs no copy to go on with. */

    struct {
        ProbeStackHead head;
        uint64_t address;
        uint64_t end;
        bool is_full; /* The ring had no room for some piece. */
    } copy;
    uint64_t copied_start, copied_end;
    uint64_t cursor;
    uint64_t window_start;
    MemoryWindow window;

    PgPythonLayout python;
    struct {
        uint64_t interpreter, thread, loop, frame, self;
        uint8_t frame_bytes[PG_PYTHON_FRAME_BYTES];
        uint8_t code_bytes[PG_PYTHON_CODE_BYTES];
        /* These are the addresses and the ids of some code objects that this walk has met. */
        uint64_t met_codes[MET_CODE_COUNT];
        uint64_t met_ids[MET_CODE_COUNT];
    } script;

    ProbeStackHead head;
    ProbeStackState state;
    ProbeFrameRecord frames[2 * PROBE_MAX_FRAMES];
} StackDraft;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, STACK_DRAFT_COUNT);
    __type(key, uint32_t);
    __type(value, StackDraft);
} stack_drafts SEC(".maps");

/* Returns 0 if the word cannot be read. */
static __always_inline uint64_t read_user_word(uint64_t address)
{
    uint64_t word;
    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

static __always_inline bool send_to_stack_ring(void *record, uint64_t size_bytes)
{
    bool is_filling =
        bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA) >= settings.stack_wake_bytes;
    return bpf_ringbuf_output(&stack_ring, record, size_bytes,
                              is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

/* Returns false if the memory cannot be read or the ring is full. */
static __always_inline bool send_piece(StackDraft *draft, uint64_t address)
{
    ProbePieceRecord *piece = bpf_ringbuf_reserve(&stack_ring, sizeof *piece, 0);
    if (!piece) {
        draft->copy.is_full = true;
        return false;
    }
    piece->head = draft->copy.head;
    piece->address = address;
    if (bpf_probe_read_user(piece->bytes, sizeof piece->bytes, (void *)address) != 0) {
        bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
        return false;
    }
    submit(piece);
    return true;
}

/* A page that a large frame has never touched is absent, and the stack goes on above it. */
static long send_next_piece(uint32_t index __attribute__((unused)), StackDraft **place)
{
    StackDraft *draft = *place;
    uint64_t address = draft->copy.address;
    if (address >= draft->copy.end || draft->copy.is_full)
        return 1;
    draft->copy.address =
        send_piece(draft, address) ? address + PROBE_PIECE_BYTES : (address | (PAGE_BYTES - 1)) + 1;
    return 0;
}

static __always_inline void begin_copy(StackDraft *draft, uint64_t stamp)
{
    draft->copy.head = (ProbeStackHead){stamp, draft->head.tid, PROBE_PIECE};
    draft->copy.is_full = false;
}

/* Sends the pieces that hold a range of memory. */
static __always_inline void copy_range(StackDraft *draft, uint64_t start, uint64_t size_bytes)
{
    draft->copy.address = start & -PROBE_PIECE_BYTES;
    draft->copy.end = start + size_bytes;
    bpf_loop(size_bytes / PROBE_PIECE_BYTES + 2, send_next_piece, &draft, 0);
}
