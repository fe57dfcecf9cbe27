/* The one type of a frame of a call stack, whether its code is native, inlined or generated. */
#pragma once

#include <glib.h>
#include <string.h>

/* Each pointer is NULL if the run does not say. A binary fills in only the first group. */
typedef struct PgStackFrame {
    const char *function;
    const char *source;
    int line;
    gboolean is_folded; /* The linker has merged several functions, so a symbol may name another. */

    const char *file;  /* This is the path of the module, or "[anon]" and its like. */
    const char *label; /* This is the function, or else its file, as "[libc.so.6]". Never NULL. */
    const struct PgStackFrame *inlined_in; /* Its line is the one from which this was called. */
} PgStackFrame;

/* Returns a new string, which is the label of a file's code that has no name. `file` may be NULL.
 */
static inline char *pg_stack_frame_label_of_file(const char *file)
{
    const char *slash = file ? strrchr(file, '/') : NULL;
    return slash ? g_strconcat("[", slash + 1, "]", NULL) : g_strdup(file ?: "[unknown]");
}
