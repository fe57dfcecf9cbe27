/*
 * Corrects the image that Valgrind builds for a program, before it has started the tool. Valgrind
 * loses the first word of a command that a program runs, and all but the last of a chain of
 * scripts.
 */
#pragma once

#include "agent/tool/private.h"

/*
 * This option's value is "FD,NAME". FD is a descriptor that only served to load the program, or -1.
 * NAME is the program's argv[0].
 */
#define PG_EXEC_OPTION "--pagein-exec="

/* Returns whether the file begins with #!. */
Bool pg_image_is_script(const HChar *path);

/*
 * Returns the program at the end of a chain of scripts, or `path` if that is no script. Returns
 * NULL if the chain is longer than the kernel allows. The result lasts until the next call.
 */
const HChar *pg_image_find_interpreter(const HChar *path);

/*
 * Finishes the corrections, once Valgrind has built the image. It ends the process if Valgrind's
 * core has not called the tool's wrappers.
 */
void pg_image_finish(void);
