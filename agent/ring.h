/*
 * What the tool and the sender share. Each traced process has a ring of records in a memfd, and a
 * SOCK_SEQPACKET pair that carries descriptors and one-byte signals, and whose end of file tells
 * that the process is gone. The layout is the same for 32- and 64-bit code.
 */
#pragma once

#include <stdint.h>

#define RING_LARGEST_BYTES (1u << 20)
#define RING_SMALLEST_BYTES (1u << 13)
#define RING_MAX_PAYLOAD_BYTES 65535u
#define RING_MAX_STACK_DEPTH 256

typedef enum {
    RECORD_WORD,     /* payload: the next word of the command that RECORD_START will announce */
    RECORD_START,    /* address: pid; other: parent's pid; detail: word bits */
    RECORD_FORK,     /* the child's socket and ring have been sent */
    RECORD_END,      /* detail: RingEnding; other: status, signal, or whether an exec is untraced */
    RECORD_MAP,      /* other: size; detail: protection; payload: RingMapping, then the path */
    RECORD_UNMAP,    /* other: size */
    RECORD_PROTECT,  /* other: size; detail: protection */
    RECORD_REMAP,    /* other: size; new_address */
    RECORD_FORGET,   /* other: size */
    RECORD_TOUCH,    /* detail: RingAccess; payload: the call stack, as uint64_t */
    RECORD_DIRTY,    /* detail: RingAccess; payload: the call stack, as uint64_t */
    RECORD_RETOUCH,  /* detail: RingAccess; no payload */
    RECORD_BLOCK,    /* payload: the length of each instruction */
    RECORD_DATA_USE, /* other: size; detail: whether written */
    /* A library is loaded. other: the stack pointer; payload: the frame pointer and the stack */
    RECORD_LOAD,
    RECORD_MARK,     /* payload: the name */
    RECORD_INTERVAL, /* the next interval begins */
    RECORD_LOSS,     /* payload: the cause */
    RECORD_CALLS,    /* payload: RingCalls, one after the other */
    RECORD_FILE,     /* payload: a PgFileStep, then its strings */
} RingRecordType;

/* RingAccess and RingEnding have the values of Access and Ending in proto/pagein.proto. */
typedef enum {
    RING_EXEC = 1,
    RING_READ,
    RING_WRITE,
    RING_KERNEL_READ,
    RING_KERNEL_WRITE
} RingAccess;

typedef enum {
    RING_EXITED = 1,
    RING_SIGNALLED,
    RING_EXECED,
    RING_GAVE_UP = 5
} RingEnding;

/* A record takes one slot of the ring. Its payload fills the slots after it. */
typedef struct {
    uint8_t type;
    uint8_t detail;
    uint16_t payload_bytes;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t instructions;
    uint64_t address;
    union {
        uint64_t ip;
        uint64_t new_address;
    };
    uint64_t other;
} RingRecord;

typedef enum {
    RING_ANON,
    RING_FILE,
    RING_HEAP,
    RING_STACK,
    RING_SYSTEM_V
} RingMappingKind;

typedef struct {
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    uint16_t kind; /* RingMappingKind */
    uint16_t shared;
    uint8_t valgrind;
    uint8_t extends;
    uint16_t has_descriptor; /* an O_PATH descriptor of the file has been sent */
} RingMapping;

typedef struct {
    uint64_t instructions;
    uint64_t pages;
    uint64_t ticks;
} RingCost;

/* RingCalls and these two special callers mean what they do in CallArc of proto/pagein.proto. */
#define RING_NO_CALLER 0
#define RING_SIGNAL 1
typedef struct {
    uint64_t caller;
    uint64_t callee;
    uint64_t count;
    uint64_t recursive_count;
    RingCost self;
    RingCost total;
} RingCalls;

/* The options that hold for the whole run, whatever environment a child is given. */
typedef struct {
    int64_t interval_instructions;
    int64_t stack_depth;
    uint64_t data;
    uint64_t calls;
    uint64_t call_times;
    uint64_t files;
} RingSettings;

typedef struct {
    /*
     * This field must stay first. It holds RING_VERSION, which the build derives from the text of
     * the headers that the tool and the sender share.
     */
    uint64_t version;
    RingSettings settings;

    uint32_t abandoned;         /* the tool gave up waiting for room */
    _Alignas(64) uint32_t head; /* the next slot that the tool writes */
    _Alignas(64) uint32_t tail; /* the next slot that the sender reads; `head` if none waits */
    _Alignas(64) RingRecord slots[];
} Ring;

/* The signals that the tool sends to the sender. */
#define RING_WAKE 'w'        /* read the ring now */
#define RING_MAPPED_FILE 'm' /* carries the descriptor for a RECORD_MAP */
#define RING_CHILD 'c'       /* carries the socket and the ring for a RECORD_FORK */
#define RING_WAITING 'a'     /* answer once the ring is read */
/* The answers that the sender gives to the tool. */
#define RING_READ_UP 'r'  /* the ring has been read, and the run goes on */
#define RING_FINISHED 'f' /* the ring has been read, the run is over, and the sender will exit */
#define RING_REFUSED 'x'  /* the run cannot start, and the sender has said why */

static inline uint32_t ring_slot_count(uint64_t size_bytes)
{
    return (uint32_t)(size_bytes - sizeof(Ring)) / sizeof(RingRecord);
}

static inline uint32_t ring_slots_for(uint32_t payload_bytes)
{
    return 1 + (payload_bytes + sizeof(RingRecord) - 1) / sizeof(RingRecord);
}

static inline uint32_t ring_distance(uint32_t from, uint32_t to, uint32_t slot_count)
{
    return to >= from ? to - from : to + slot_count - from;
}
