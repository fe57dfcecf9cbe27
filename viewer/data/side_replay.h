/* Runs one of the analyses that `pagein` has, by a second replay in the background. */
#pragma once

#include "lib/analysis/pass.h"
#include "viewer/data/job.h"

/* What is wanted of an analysis that has been brought up to date. */
typedef struct {
    const PgModel *model;
    const PgFilter *processes; /* These are the processes that the user has chosen. */
    int choice;                /* This is as given to side_replay_choose(). */
    double progress;           /* This is the share of the run that has been analysed. */
} SideQuestion;

typedef struct {
    const PgAnalysis *analysis;
    /*
     * Returns a new answer from the analysis's result, or NULL to keep the last answer. It is
     * called on a worker thread, with no lock.
     */
    void *(*answer)(void *result, const SideQuestion *question);
    GDestroyNotify free_answer;
    /*
     * If this is set, the replay is filtered by the chosen range, and answers come as it goes on.
     * The analysis must then choose the processes itself when it answers. If this is not set, the
     * replay is filtered by the chosen processes.
     */
    gboolean follows_range;
} SideAnalysis;

typedef struct SideReplay SideReplay;

/*
 * Returns a new side replay, which lasts as long as the session. `changed` is called under the
 * session's lock, with an answer or with NULL. The side replay owns the answer, which lasts until
 * the next call.
 */
SideReplay *side_replay_new(Session *session, const SideAnalysis *analysis,
                            void (*changed)(void *data, void *answer), void *data);

/* Says whether the answers are needed. A side replay works only while they are. */
void side_replay_use(SideReplay *side, gboolean in_use);

/* Sets the question's `choice`, and asks for a new answer. That takes no new replay. */
void side_replay_choose(SideReplay *side, int choice);
