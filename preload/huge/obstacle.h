/* The words in which `pagein huge run` and its library tell of an obstacle. */
#pragma once

#include "preload/common/obstacle.h"

/* The kernel's mode `always` gives some huge pages, and so does the tunable in a static program. */
#define HUGE_FEW "huge pages may cover only a part of its heap, or none; "
#define HUGE_SO_SMALL ", so no library can be preloaded, and " HUGE_FEW

/* Returns the rest of a sentence that begins with the program's name, or NULL for no obstacle. */
static inline const char *huge_obstacle_of(const char *program, bool searches)
{
    static const char *const sentences[] = {
        [OBSTACLE_SETUID] = "is setuid" HUGE_SO_SMALL "run it as its owner",
        [OBSTACLE_SETGID] = "is setgid" HUGE_SO_SMALL "run it in its group",
        [OBSTACLE_EFFECTIVE_ID] = "is started with an effective user or group that is not the real "
                                  "one" HUGE_SO_SMALL "make the two the same",
        [OBSTACLE_CAPABILITIES] =
            "has file capabilities" HUGE_SO_SMALL "run it as root, or with ambient capabilities",
        [OBSTACLE_MUSL] = "uses musl, so " HUGE_FEW "link it with glibc",
        [OBSTACLE_STATIC] = "is statically linked" HUGE_SO_SMALL "link it dynamically",
    };
    return sentences[obstacle_of(program, searches)];
}
