/* The sender's end of one traced process's ring and socket. */
#pragma once

#include <glib.h>

#include "agent/ring.h"

typedef struct {
    int socket;
    gboolean gone;    /* the process has closed its end, so the ring holds all there will be */
    gboolean waiting; /* the process waits to be told that its ring has been read */

    Ring *ring;
    size_t ring_bytes;
    uint32_t slot_count;
    uint32_t head; /* the ring's head when the sender last looked */
    uint32_t tail;
    GQueue descriptors;
} Channel;

/*
 * Returns a new channel, which owns `socket`. `ring_fd` is always closed. If either descriptor is
 * unusable, this closes both and returns NULL.
 */
Channel *channel_new(int socket, int ring_fd);
void channel_free(Channel *channel);

/* Reads whatever has arrived on the socket, without waiting. */
void channel_receive(Channel *channel);

/*
 * Returns the next descriptor that the process sent, or -1 if it did not arrive. The caller closes
 * it.
 */
int channel_take_descriptor(Channel *channel);

/* Returns the next record and leaves it in the ring, or returns NULL if the ring is empty. */
const RingRecord *channel_peek(Channel *channel);

/*
 * Removes from the ring the record that channel_peek() gave, and returns it. Its payload is copied
 * to `payload`, with a 0 byte after it.
 */
RingRecord channel_take(Channel *channel, char payload[RING_MAX_PAYLOAD_BYTES + 1]);

void channel_answer(Channel *channel, char answer);
