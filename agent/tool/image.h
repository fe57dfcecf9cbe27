/*
 * Corrects the image that Valgrind builds for a program, before it has started the tool. Valgrind
 * loses the first word of a command that a program runs, and all but the last of a chain of
 * scripts.
 */
#pragma once

#include "agent/tool/private.h"

/* A descriptor that only served to load the program, or -1; a comma; and the program's argv[0]. */
#define PG_EXEC_OPTION "--pagein-exec="

/* Whether the file begins with #!. */
Bool pg_image_is_script(const HChar *path);

/*
 * The program at the end of a chain of scripts, or `path` if that is no script. It is NULL if the
 * chain is longer than the kernel allows, and lasts until the next call.
 */
const HChar *pg_image_find_interpreter(const HChar *path);

/* Call it once the image is built. It ends the process if the core has not called our wrappers. */
void pg_image_finish(void);
