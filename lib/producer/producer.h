/* A producer batches a recorder's items, and delivers them to a file, a collector or both. */
#pragma once

#include "lib/recording/item.h"

/* An item waits no longer than this for its batch to fill, if pg_producer_tick() is called. */
#define PG_PRODUCER_LATENCY_MS 50
/* A counted run has so few items that each batch's own bytes would otherwise be most of it. */
#define PG_COUNTED_LATENCY_MS 2000

typedef struct PgProducer PgProducer;

typedef struct {
    const char *path;     /* the recording to write, "-" for standard output, or NULL */
    const char *host;     /* HOST[:PORT] of the collector, or NULL */
    const char *key_file; /* If this is NULL, the default keys are used. */
    gboolean insecure;
    gboolean is_own_command; /* The header's command is the recorder's, and so names `path`. */
    /*
     * This receives each sentence that the user must see, perhaps on another thread. If it is NULL,
     * pg_say() prints the sentences.
     */
    void (*say)(const char *message, void *data);
    void *say_data;
} PgProducerOptions;

uint64_t pg_clock_now_ns(void);

/* Converts a past time from pg_clock_now_ns() into nanoseconds since 1970. */
uint64_t pg_clock_wall_ns(uint64_t time_ns);

/*
 * Starts a run, and returns its new producer. `header` holds what only the recorder knows. The
 * producer adds the id, version, host, kernel, architecture, page size and wall clock. It also sets
 * the start time, if that is 0.
 *
 * Returns NULL if the file cannot be created or the host is malformed. It never fails because the
 * collector is away.
 */
PgProducer *pg_producer_new(const Pagein__RunHeader *header, const PgProducerOptions *options,
                            GError **error);

/*
 * Copies an item into the run. An item that is older than the one before it is given that one's
 * time. This never waits for the network.
 */
void pg_producer_add(PgProducer *producer, const PgItem *item);
void pg_producer_add_note(PgProducer *producer, uint32_t space, uint64_t time_ns,
                          const Pagein__Note *note);

/* Delivers the batch if its oldest item has waited long enough. Call it every few milliseconds. */
void pg_producer_tick(PgProducer *producer);

/* Delivers the batch now. */
void pg_producer_flush(PgProducer *producer);

/*
 * Ends the run and frees the producer. It waits until the file is complete, and until the collector
 * has committed the run or has been given up on. What the collector did not take is left in a
 * recording, whose name is told through `say`.
 *
 * Returns FALSE if some of the run is missing from the file, or is kept nowhere. `say` has then
 * been told why.
 */
gboolean pg_producer_finish(PgProducer *producer);
