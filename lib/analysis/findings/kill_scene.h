/* What had grown in the time before a kill. It has to be worked out at once, while the pages last.
 */
#pragma once

#include "lib/analysis/findings/inquiry.h"

#define PG_MAX_GROWERS 4
#define PG_MAX_GROWN_STACKS 5

/* The processes of one party that have grown. */
typedef struct {
    const PgParty *party;
    uint32_t pid; /* This one has grown most. */
    guint process_count;
    uint64_t from_ns;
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
    uint64_t held_bytes;  /* The processes had this much memory in all, whenever it came. */
    const PgParty *last_grower;       /* It grew most after the last pause. It may be NULL. */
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
