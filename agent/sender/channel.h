/* The sender's end of one traced process's ring and socket. */
#pragma once

#include <glib.h>

#include "agent/ring.h"

typedef struct {
    int socket;
    gboolean gone;    /* the process has closed its end, so the ring holds all there will be */
    gboolean waiting; /* for an answer, once the ring has been read */

    Ring *ring;
    size_t ring_bytes;
    uint32_t slot_count;
    uint32_t head; /* as last seen */
    uint32_t tail;
    GQueue descriptors;
} Channel;

/* Takes both descriptors. NULL if either is not what it should be. */
Channel *channel_new(int socket, int ring_fd);
void channel_free(Channel *channel);

/* Reads whatever has arrived on the socket, without waiting. */
void channel_receive(Channel *channel);

/* The next descriptor that the process sent, for the caller to close; -1 if it did not arrive. */
int channel_take_descriptor(Channel *channel);

/* The next record, still in the ring, or NULL. */
const RingRecord *channel_peek(Channel *channel);

/* Takes the record that channel_peek() gave. Its payload is copied, and ended with a 0 byte. */
RingRecord channel_take(Channel *channel, char payload[RING_MAX_PAYLOAD_BYTES + 1]);

void channel_answer(Channel *channel, char answer);
