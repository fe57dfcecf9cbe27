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
    /* It is called on a worker thread, with no lock. If it returns NULL, the last answer stays. */
    void *(*answer)(void *result, const SideQuestion *question);
    GDestroyNotify free_answer;
    /*
     * The replay is filtered by the chosen range, and answers come as it goes on. The analysis must
     * then choose processes when it answers. Otherwise the replay is filtered by processes.
     */
    gboolean follows_range;
} SideAnalysis;

typedef struct SideReplay SideReplay;

/* `changed` is called under the lock, with an answer or NULL, which lasts until the next call. */
SideReplay *side_replay_new(Session *session, const SideAnalysis *analysis,
                            void (*changed)(void *data, void *answer), void *data);

/* It works only while it is in use. */
void side_replay_use(SideReplay *side, gboolean in_use);

/* Asks for another answer, which takes no new replay. */
void side_replay_choose(SideReplay *side, int choice);
