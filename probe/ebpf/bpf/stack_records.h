/*
 * What the eBPF programs and the daemon share about stacks. Stacks have a ring of their own, so
 * that they never crowd out an event.
 */
#pragma once

#include "lib/symbols/python_layout.h"
#include "lib/symbols/unwind_rule.h"
#include "probe/ebpf/bpf/shared.h"

#define PROBE_MAX_FRAMES 256
#define PROBE_REGISTERS 16
#define PROBE_PIECE_BYTES 1024

/* An unchanged stack is sent again after this long, so the daemon may forget a quiet thread. */
#define PROBE_STACK_LIFETIME_NS UINT64_C(1000000000)

typedef enum {
    PROBE_PIECE,
    PROBE_STACK,
    PROBE_PYTHON_CODE,
} ProbeStackRecordType;

/* A thread's pieces come just before the stack or the code that has the same `stamp`. */
typedef struct {
    uint64_t stamp; /* the time of a stack's event, or the id of a code object */
    uint32_t tid;
    uint32_t type; /* ProbeStackRecordType */
} ProbeStackHead;

/* A copy of some of a process's memory, from a multiple of PROBE_PIECE_BYTES on. */
typedef struct {
    ProbeStackHead head;
    uint64_t address;
    uint8_t bytes[PROBE_PIECE_BYTES];
} ProbePieceRecord;

typedef union {
    PgUnwindRule rule;
    uint64_t word;
} ProbeRuleWord;

typedef union {
    /* A frame that the kernel has stepped out of, and the rule by which it did. */
    struct {
        uint64_t ip;
        uint64_t sp;
        ProbeRuleWord used;
    } native;
    struct {
        uint64_t code; /* the id of the code object, or 0 if the frame runs none */
        int64_t offset_bytes;
        /*
         * If this is the outermost frame of its loop, this address lies in that loop's own frame.
         */
        uint64_t anchor;
    } script;
} ProbeFrameRecord;

typedef struct {
    uint64_t salt; /* The keys of this process's rules are made with this. */
    /* The frame that follows the native ones. Any copy of the stack begins there. */
    PgUnwindFrame rest;
    /* The innermost frame's registers, by their numbers in DWARF. */
    uint64_t registers[PROBE_REGISTERS];
    uint32_t key;
    uint16_t native_count;
    uint16_t script_count;
    bool is_32_bit;
    bool has_more_scripts; /* The last loop runs more frames than there was room for. */
} ProbeStackState;

typedef struct {
    ProbeStackHead head;
    ProbeStackState state;
    ProbeFrameRecord frames[]; /* first the interpreter's, and then the native ones */
} ProbeStackRecord;

typedef struct {
    ProbeStackHead head;
    uint64_t address;
    PgPythonLayout layout;
} ProbeCodeRecord;

/*
 * The map `rules` holds what the daemon has learnt. A rule may lie in either entry of its set. The
 * daemon checks every rule that a stack was walked with, so a stale or torn one does no harm.
 */
#define PROBE_RULE_SETS (1u << 17)

typedef struct {
    struct {
        uint64_t key;
        ProbeRuleWord value;
    } entries[2];
} ProbeRuleSet;

static inline uint64_t probe_rule_key(uint64_t salt, uint64_t ip)
{
    return probe_mix(salt, ip);
}
