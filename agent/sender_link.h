/* The sender's end of one traced process's ring and socket. */
#pragma once

#include <glib.h>

#include "ring.h"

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
} Link;

/* Takes both descriptors. NULL if either is not what it should be. */
Link *link_new(int socket, int ring_fd);
void link_free(Link *link);

/* Reads whatever has arrived on the socket, without waiting. */
void link_receive(Link *link);

/* The next descriptor that the process sent, for the caller to close; -1 if it did not arrive. */
int link_take_descriptor(Link *link);

/* The next record, still in the ring, or NULL. */
const RingRecord *link_peek(Link *link);

/* Takes the record that link_peek() gave. Its payload is copied, and ended with a 0 byte. */
RingRecord link_take(Link *link, char payload[RING_MAX_PAYLOAD_BYTES + 1]);

void link_answer(Link *link, char answer);
