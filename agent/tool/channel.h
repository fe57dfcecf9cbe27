/*
 * This process's channel to the sender. If the sender dies, or is stuck for half a minute, the
 * channel says so once and from then on drops what it is given: the program always goes on.
 */
#pragma once

#include "agent/ring.h"
#include "agent/tool/private.h"

/* Starts a sender, or takes over the channel of the image before an exec. Exits on failure. */
void pg_channel_open(void);

/* Waits until a new sender has opened its outputs, and exits if it could not. */
void pg_channel_confirm(void);

/* Stamps the record with the time, and waits for room. A payload too long for the ring is cut. */
void pg_channel_write(RingRecord record, const void *payload, SizeT payload_bytes);

/*
 * Sends a descriptor for the next record, and returns whether it was sent. The caller still closes
 * it.
 */
Bool pg_channel_send_descriptor(Int fd);

/*
 * Waits until the sender has read every record. The run's last process also waits until the sender
 * has completed the outputs.
 */
void pg_channel_close(void);

void pg_channel_before_fork(void);
void pg_channel_in_child(void);
/*
 * Closes the parent's copy of the child's channel. Call it whether or not the fork succeeded. It
 * does nothing when no fork was prepared.
 */
void pg_channel_after_fork(void);

/* Returns the option that hands the channel to the Valgrind that is about to replace this one. */
HChar *pg_channel_before_traced_exec(void);

/* Returns whether the sender's keeper (see agent/tool/spawn.c) is a child of this process. */
Bool pg_channel_has_keeper(void);

/* Records a loss, whose cause the sender also tells the user. */
void pg_channel_write_loss(const HChar *format, ...) PRINTF_CHECK(1, 2);
