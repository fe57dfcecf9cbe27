/* Takes a producer's frames to its file and its collector, and says what became of them. */
#pragma once

#include "lib/producer/producer.h"

typedef struct PgDelivery PgDelivery;

PgDelivery *pg_delivery_new(const Pagein__RunHeader *header, const PgProducerOptions *options,
                            GError **error);

/* Takes a Batch or the RunEnd. */
void pg_delivery_add(PgDelivery *delivery, const Pagein__Frame *frame);

/* Tries again what a full disk refused. It costs little to call often. */
void pg_delivery_tick(PgDelivery *delivery);

/* Whether no destination takes frames, and the memory for them is running out. */
gboolean pg_delivery_is_choked(const PgDelivery *delivery);

/* As pg_producer_finish(). */
gboolean pg_delivery_finish(PgDelivery *delivery);
