/*
 * Stands in for the whole family of exec functions, and gives a library one hook before them all.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

/*
 * A library may put its own entry of LD_PRELOAD here. If the program then starts another with
 * preloads of its own choice, that entry is put before them.
 */
extern char exec_first_preload[PATH_MAX];

/*
 * Each library defines this. It may be called between vfork() and exec. With `searches`, a
 * `program` with no slash will be looked for on the PATH.
 */
void exec_prepare(const char *program, bool searches, char *const *environment);
