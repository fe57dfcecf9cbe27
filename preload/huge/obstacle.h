/*
 * Finds out why the library will not be loaded into a program. It is safe to call between vfork()
 * and exec.
 */
#pragma once

#include <stdbool.h>

/*
 * Returns the obstacle, worded as the rest of a sentence that begins with the program's name.
 * Returns NULL if there is no obstacle or no such program. With `searches`, a name with no slash is
 * looked for on the PATH. A script is judged by its interpreter.
 */
const char *obstacle_of(const char *program, bool searches);
