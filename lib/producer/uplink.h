/* A thread that delivers a spool to a collector, through any number of outages. */
#pragma once

#include "lib/net/connection.h"
#include "lib/producer/spool.h"

typedef struct PgUplink PgUplink;

/*
 * The uplink's thread calls this with a message when an outage has lasted long, and when it ends.
 */
typedef void (*PgUplinkReport)(const char *message, void *data);

/*
 * Starts the thread, and returns a new uplink, which has its own copies of the target and the
 * header. The spool must last until pg_uplink_finish().
 */
PgUplink *pg_uplink_new(const PgConnectionTarget *target, const Pagein__RunHeader *header,
                        PgSpool *spool, PgUplinkReport report, void *data);

/* Tells the uplink's thread that the spool has grown. */
void pg_uplink_wake(PgUplink *uplink);

/* Returns whether the latest attempt to reach the collector failed. */
gboolean pg_uplink_is_away(PgUplink *uplink);

/*
 * Waits until the collector has committed the spool's RunEnd, or has made no progress for a few
 * seconds, and frees the uplink. Returns FALSE if the RunEnd was not committed. The error gives
 * only the cause.
 */
gboolean pg_uplink_finish(PgUplink *uplink, GError **error);
