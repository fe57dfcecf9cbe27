/*
 * Finds out why a library will not be preloaded into a program. It is safe to call between vfork()
 * and exec.
 */
#pragma once

#include <stdbool.h>

typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_SETUID,
    OBSTACLE_SETGID,
    OBSTACLE_EFFECTIVE_ID, /* The caller's effective user or group is not the real one. */
    OBSTACLE_CAPABILITIES,
    OBSTACLE_MUSL,
    OBSTACLE_STATIC,
} Obstacle;

/*
 * Returns what would be in the way if the caller ran a program, or OBSTACLE_NONE if there is no
 * such program. With `searches`, a name with no slash is looked for on the PATH. A script is judged
 * by its interpreter.
 */
Obstacle obstacle_of(const char *program, bool searches);
