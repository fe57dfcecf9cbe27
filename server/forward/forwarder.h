/*
 * Forwards the store's runs to ClickHouse, in the background, so that each event counts once.
 *
 * Every row carries the id of its insert, and that id is in the store before the first is sent. If
 * the insert is acknowledged, one transaction stores the progress and the next id. If its fate is
 * not known, after a failure or a restart, its id is first written to the table `voided`, which
 * every query leaves out, and its events are sent again under a new id, to any shard. So it does
 * not matter how much of the first attempt reached ClickHouse, or when.
 */
#pragma once

#include "lib/net/address.h"
#include "server/server.h"

typedef struct Forwarder Forwarder;

/*
 * Returns a new forwarder, or NULL if its worker cannot start. Nothing about ClickHouse can make it
 * fail. `address` is where readers find this collector.
 */
Forwarder *forwarder_new(Server *server, const PgAddress *address, GError **error);

/* Starts the forwarder's next job if one is due. Call it a few times a second. */
void forwarder_tick(Forwarder *forwarder);

/* Stop the forwarder before the other workers, and free it after them. */
void forwarder_stop(Forwarder *forwarder);
void forwarder_free(Forwarder *forwarder);
