/* Every event of the selected page, found in the background. */
#pragma once

#include "viewer/data/session.h"

/* A page with more keeps its latest. */
#define PAGE_HISTORY_EVENTS 10000

typedef struct PageHistory PageHistory;

/* `found` is called, locked, whenever the events have changed. */
PageHistory *page_history_new(Session *session, void (*found)(void *), void *data);

/* Event, oldest first, over the whole run. */
const GArray *page_history_events(const PageHistory *history);

/* The latest event up to the session's moment that brought the page in, or NULL. */
const Event *page_history_cause(const PageHistory *history);
