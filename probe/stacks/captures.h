/*
 * Holds the stacks that the kernel has captured, until the main thread comes to their events.
 * Copies of stacks can fill a ring in a millisecond, so a thread of its own empties it. Most of a
 * copy is as in the one before, and is kept only once.
 */
#pragma once

#include <glib.h>

#include "lib/recording/stack.h"
#include "probe/ebpf/bpf/stack_records.h"

typedef struct ProbeCaptures ProbeCaptures;

/* A stack or a Python code object, with the pieces of memory that came with it. */
typedef struct {
    PgStack *unwound;  /* The main thread may keep the stack here, once it has been worked out. */
    GPtrArray *pieces; /* NULL if there are none */
    guint latest_piece;
    gboolean is_spare;
    size_t size_bytes;
    uint64_t top; /* This is the thread's top, as it was when the capture was last found. */
    union {
        const ProbeStackHead *head;
        const ProbeStackRecord *stack;
        const ProbeCodeRecord *code;
    };
} ProbeCapture;

typedef struct {
    int wake_fd;
    /*
     * Adds all that the kernel has ready, through the functions below. Either thread may call
     * it, but only one at a time. It returns FALSE if a record is still being written.
     */
    gboolean (*read)(void *data, ProbeCaptures *captures);
    void *data;
    /* Adds the one stack that a ticket's `spare` stands for. It is NULL if no ticket has one. */
    void (*add_spare)(const void *spare, ProbeCaptures *captures);
    /*
     * Returns whether the event whose stack is being sought comes again up to `stamp`, so that a
     * stack of that time is not its own. It is NULL if no ticket has `event_ns`.
     */
    gboolean (*recurs)(void *data, uint64_t stamp);
} ProbeCaptureFeed;

ProbeCaptures *probe_captures_new(ProbeCaptureFeed feed);
void probe_captures_free(ProbeCaptures *captures);

/* ---- For the feed ---- */

/* Copies at most PROBE_PIECE_BYTES for the capture that `head` stands for, which comes later. */
void probe_captures_add_piece(ProbeCaptures *captures, const ProbeStackHead *head, uint64_t address,
                              const void *bytes, size_t size_bytes);

/* Copies a ProbeStackRecord or a ProbeCodeRecord. */
void probe_captures_add(ProbeCaptures *captures, const ProbeStackHead *record);

/* Returns where the thread's stack ends, as probe_captures_set_top() last said, or else 0. */
uint64_t probe_captures_top(const ProbeCaptures *captures, uint32_t tid);

/* ---- For the main thread ---- */

/* Reads the feed, unless too much is held already. */
void probe_captures_read(ProbeCaptures *captures);

void probe_captures_set_top(ProbeCaptures *captures, uint32_t tid, uint64_t top);

/* A ticket says which stack belongs to an event. */
typedef struct {
    uint64_t stamp;
    uint32_t key; /* It is 0 if the kernel has captured nothing. */
    /*
     * If this is 0, the stack is the thread's latest one up to `stamp`, and may serve many events.
     * Otherwise it is written after its one event, which came at this time by our clock.
     */
    uint64_t event_ns;
    const void *spare; /* Unless this is NULL, the feed can make a lesser stack of it. */
} ProbeStackTicket;

/* Returns the ticket's stack, or else its spare, or else NULL. It lasts until the next call. */
ProbeCapture *probe_captures_find(ProbeCaptures *captures, uint32_t tid, ProbeStackTicket ticket);

/* Returns the oldest code object that has not been taken, for the caller to free, or NULL. */
ProbeCapture *probe_captures_take_code(ProbeCaptures *captures);
void probe_capture_free(ProbeCapture *capture);

/* Reads a ProbeCapture's pieces, as a PgMemoryReader. */
size_t probe_capture_read(void *capture, uint64_t address, void *bytes, size_t size_bytes);
