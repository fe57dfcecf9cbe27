/* The lines of a source file whose path came from a recording, and so cannot be trusted. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define SOURCE_TEXT_MAX_MIB 8

typedef struct {
    GPtrArray
        *lines; /* Each is printable, has spaces for its tabs, and is cut if it is very long. */
    uint64_t modified_ns;
} SourceText;

/*
 * Reads a regular text file of bounded size, which may block. The message of a failure gives only
 * the cause, such as "it is not a regular file". After a success, the caller frees `lines`.
 */
gboolean source_text_read(SourceText *text, const char *path, GError **error);
