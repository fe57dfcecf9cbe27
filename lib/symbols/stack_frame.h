/* The one type of a frame of a call stack, whether native, inlined, generated or interpreted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef enum {
    PG_STACK_FRAME_NATIVE,
    PG_STACK_FRAME_SCRIPT, /* An interpreter runs it, and its `file` is its `source`. */
    PG_STACK_FRAME_GAP,    /* It has only a label, and stands for the callers that are missing. */
} PgStackFrameKind;

/*
 * A pointer is NULL if the run does not say what it would hold. A binary fills in only `function`,
 * `source`, `line` and `is_folded`.
 */
typedef struct PgStackFrame {
    const char *function;
    const char *source;
    int line;
    bool is_folded : 1; /* The linker has merged several functions, so a symbol may name another. */
    PgStackFrameKind kind : 2;

    const char *file;  /* This is the path of the module, or "[anon]" and its like. */
    const char *label; /* This is the function, or else its file, as "[libc.so.6]". Never NULL. */
    /* This is the frame that this one is inlined in, whose `line` is the line of the call. */
    const struct PgStackFrame *inlined_in;
} PgStackFrame;

/* Returns a new string with the label for code in `file` that has no name. `file` may be NULL. */
static inline char *pg_stack_frame_label_of_file(const char *file)
{
    const char *slash = file ? strrchr(file, '/') : NULL;
    return slash ? g_strconcat("[", slash + 1, "]", NULL) : g_strdup(file ?: "[unknown]");
}
