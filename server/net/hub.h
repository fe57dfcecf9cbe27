/* Where a run's producers and its readers meet, for as long as either is connected. */
#pragma once

#include "server/store/store.h"

typedef struct Hub Hub;

/*
 * Tells subscribers what has been committed. If `frame` is NULL, something other than a batch has
 * changed: a run has started, changed its state, or been removed.
 */
typedef struct {
    GBytes *frame;
    uint64_t batches_before; /* the run's count before this batch; a gap may follow those */
    uint64_t number;
} News;

typedef struct Subscriber {
    void (*hear)(struct Subscriber *subscriber, const News *news); /* must not unsubscribe */
} Subscriber;

Hub *hub_new(void);
void hub_free(Hub *hub);

void hub_add_producer(Hub *hub, const RunId *id);
void hub_remove_producer(Hub *hub, const RunId *id);

/* Returns whether a producer of the run is connected. Any thread may call this. */
gboolean hub_is_live(Hub *hub, const RunId *id);

/* In each of these three functions, a NULL id stands for runs that are yet to start. */
void hub_subscribe(Hub *hub, const RunId *id, Subscriber *subscriber);
void hub_unsubscribe(Hub *hub, const RunId *id, Subscriber *subscriber);
void hub_publish(Hub *hub, const RunId *id, const News *news);

/* Returns a number that rises each time anything is published. */
uint64_t hub_version(const Hub *hub);
