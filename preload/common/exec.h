/*
 * Stands in for the whole family of exec functions, and gives a library one hook before them all.
 */
#pragma once

#include <stdbool.h>

/*
 * Each library defines this. It may be called between vfork() and exec. With `searches`, a
 * `program` with no slash will be looked for on the PATH.
 */
void exec_prepare(const char *program, bool searches, char *const *environment);
