/* What every recorder does with its items: batches them, and delivers them to a file, a collector
 * or both. */
#pragma once

#include "lib/recording/item.h"

/* An item waits no longer than this for its batch to fill, if pg_producer_tick() is called. */
#define PG_PRODUCER_LATENCY_MS 50

typedef struct PgProducer PgProducer;

typedef struct {
    const char *path;     /* the recording to write, "-" for standard output, or NULL */
    const char *host;     /* HOST[:PORT] of the collector, or NULL */
    const char *key_file; /* NULL: the default key */
    gboolean insecure;
    /* Gets each sentence that the user must see, perhaps on another thread. NULL: pg_say(). */
    void (*say)(const char *message, void *data);
    void *say_data;
} PgProducerOptions;

uint64_t pg_clock_now_ns(void);

/* A time of that clock, which has passed, as one since 1970. */
uint64_t pg_clock_wall_ns(uint64_t time_ns);

/*
 * Starts a run. `header` holds what only the recorder knows; its id, version, host, kernel,
 * architecture, page size and wall clock are added here, and its start time if that is 0. Fails on
 * a file that cannot be created or a malformed host, but never because the collector is away.
 */
PgProducer *pg_producer_new(const Pagein__RunHeader *header, const PgProducerOptions *options,
                            GError **error);

/* An item that is older than the one before it takes that one's time. Never waits for a network. */
void pg_producer_add(PgProducer *producer, const PgItem *item);
void pg_producer_add_note(PgProducer *producer, uint32_t space, uint64_t time_ns,
                          const Pagein__Note *note);

/* Delivers the batch if its oldest item has waited long enough. Call it every few milliseconds. */
void pg_producer_tick(PgProducer *producer);

/* Delivers the batch now. */
void pg_producer_flush(PgProducer *producer);

/*
 * Ends the run and frees the producer, once the file is complete and the collector has committed
 * the run, or has been given up on. FALSE if some of the run is nowhere, or not in the file;
 * `say` has said why. What the collector did not take is left in a recording, which `say` names.
 */
gboolean pg_producer_finish(PgProducer *producer);
