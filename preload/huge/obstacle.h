/* Why the library will not be loaded into a program. Safe between vfork() and exec. */
#pragma once

#include <stdbool.h>

/*
 * The end of a sentence about the program, or NULL if there is no obstacle or no such program. With
 * `searches`, a name with no slash is looked for on the PATH. A script stands for its interpreter.
 */
const char *obstacle_of(const char *program, bool searches);
