/* Where a run's producers and its readers meet, for as long as either is connected. */
#pragma once

#include "server/store/store.h"

typedef struct Hub Hub;

/* What has been committed. With no frame, something else changed: the run's state, or all of it. */
typedef struct {
    GBytes *frame;
    uint64_t batches_before; /* that the run had; a gap may lie between them and `number` */
    uint64_t number;
} News;

typedef struct Subscriber {
    void (*hear)(struct Subscriber *subscriber, const News *news); /* must not unsubscribe */
} Subscriber;

Hub *hub_new(void);
void hub_free(Hub *hub);

void hub_add_producer(Hub *hub, const RunId *id);
void hub_remove_producer(Hub *hub, const RunId *id);

/* Any thread may ask. */
gboolean hub_is_live(Hub *hub, const RunId *id);

/* In each of these, a NULL id stands for runs that are yet to start. */
void hub_subscribe(Hub *hub, const RunId *id, Subscriber *subscriber);
void hub_unsubscribe(Hub *hub, const RunId *id, Subscriber *subscriber);
void hub_publish(Hub *hub, const RunId *id, const News *news);

/* Rises with everything that is published. */
uint64_t hub_version(const Hub *hub);
