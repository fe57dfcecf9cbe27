/*
 * The two replays behind the Memory tab. One follows the run with the analysis of `pagein memory`,
 * and the other goes to the moments of which a census is wanted. They share nothing with the run's
 * own models, so a census needs no lock. Only one thread at a time may use them.
 */
#pragma once

#include "viewer/data/memory/report.h"

typedef struct MemoryReplay MemoryReplay;

/*
 * Returns a new replay for the session's processes and range. The caller must hold the session's
 * lock, and the session must have a model.
 */
MemoryReplay *memory_replay_new(const Session *session);
void memory_replay_free(MemoryReplay *replay);

typedef struct {
    const Run *run;
    uint64_t end;     /* The answer is about this many of the run's items. */
    gboolean is_last; /* No later request to the replay will have another `end`. */
    MemoryQuestion question;
    GCancellable *cancel;
    int *percent; /* This is set atomically to how far the present replay has come. */
} MemoryRequest;

/*
 * Returns a new report. Returns NULL if the request is cancelled, or if the run's history has lost
 * a batch that is needed.
 */
MemoryReport *memory_replay_answer(MemoryReplay *replay, const MemoryRequest *request);
