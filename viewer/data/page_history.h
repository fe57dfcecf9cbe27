/* Every event of the selected page, found in the background. */
#pragma once

#include "viewer/data/session.h"

/* If a page has more events than this, only the latest are kept. */
#define PAGE_HISTORY_EVENTS 10000

typedef struct PageHistory PageHistory;

/* Returns a new history. `found` is called, under the session's lock, when events are added. */
PageHistory *page_history_new(Session *session, void (*found)(void *), void *data);

/* Returns the page's Events over the whole run, oldest first. The history owns the array. */
const GArray *page_history_events(const PageHistory *history);

/* Returns the latest event up to the session's moment that brought the page in, or NULL. */
const Event *page_history_cause(const PageHistory *history);
