/* Carries a producer's frames to its file and its collector, and tells the user of any trouble. */
#pragma once

#include "lib/producer/producer.h"

typedef struct PgDelivery PgDelivery;

PgDelivery *pg_delivery_new(const Pagein__RunHeader *header, const PgProducerOptions *options,
                            GError **error);

/* Delivers a copy of a frame, which must be a Batch or the RunEnd. */
void pg_delivery_add(PgDelivery *delivery, const Pagein__Frame *frame);

/* Tries again to write the frames that a full disk refused. It costs little to call often. */
void pg_delivery_tick(PgDelivery *delivery);

/* Returns whether every destination has stalled, and is running out of memory for its frames. */
gboolean pg_delivery_is_choked(const PgDelivery *delivery);

/*
 * Completes the file, waits for the collector, and frees the delivery. Returns FALSE, after telling
 * the user why, if some of the run is missing from the file or is kept nowhere.
 */
gboolean pg_delivery_finish(PgDelivery *delivery);
