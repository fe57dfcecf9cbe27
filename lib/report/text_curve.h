/* A series of counts, drawn as columns of characters. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Appends the curve of `values` to `text`. If there are more values than fit in `width`, a column
 * shows the largest of several.
 */
void pg_curve_append(GString *text, const uint64_t *values, size_t count, size_t width,
                     const char *first_label, const char *last_label);
