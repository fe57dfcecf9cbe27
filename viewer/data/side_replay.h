/* An analysis of the whole run and the chosen processes, by a second replay in the background. */
#pragma once

#include "data/session.h"

/* All but `free_result` are called on a worker thread, with no lock. */
typedef struct {
    void *(*new_state)(void);
    GDestroyNotify free_state;
    /* Sees every item, once the model has applied it. */
    void (*add)(void *state, const PgModel *model, const PgItem *item, const Filter *filter);
    /* NULL keeps the last result. */
    void *(*conclude)(void *state, const PgModel *model, const Filter *filter);
    GDestroyNotify free_result;
    gboolean only_notes; /* neither it nor its model gets events or blocks */
} SideAnalysis;

typedef struct SideReplay SideReplay;

/* `changed` is called under the lock, with a result or NULL, which lasts until the next call. */
SideReplay *side_replay_new(Session *session, const SideAnalysis *analysis,
                            void (*changed)(void *data, void *result), void *data);

/* It works only while it is in use. */
void side_replay_use(SideReplay *side, gboolean in_use);
