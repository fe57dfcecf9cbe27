/* What had grown in the time before a kill. It has to be worked out at once, while the pages last.
 */
#pragma once

#include "lib/analysis/findings/inquiry.h"

#define PG_MAX_GROWERS 4
#define PG_MAX_GROWN_STACKS 5

typedef struct {
    const PgParty *party;
    const PgActor *actor; /* It is NULL for a neighbour. */
    uint32_t pid;
    uint64_t size_bytes;
} PgGrower;

typedef struct {
    const PgActor *actor;
    uint64_t size_bytes;
    GPtrArray *frames; /* The pass's PgStackFrames, innermost first. */
} PgSceneStack;

typedef struct {
    uint64_t from_ns;     /* The latest stretch of growth began at this time. */
    uint64_t grown_bytes; /* This is all that was brought in since then, and was still held. */
    PgGrower growers[PG_MAX_GROWERS]; /* The largest comes first. The unused ones are zeroes. */
    PgSceneStack stacks[PG_MAX_GROWN_STACKS];
} PgKillScene;

/*
 * Looks at the processes in or below `cgroup`, and at `victim`. It adds the work that it did, in
 * pages and processes, to `step_count`.
 */
PgKillScene pg_kill_scene(const PgInquiry *inquiry, const PgActor *victim, const char *cgroup,
                          uint64_t *step_count);
void pg_kill_scene_clear(PgKillScene *scene);
