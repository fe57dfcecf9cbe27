/*
 * Sets up the environment of a command so that it takes one of pagein's libraries. This code runs
 * in pagein's own programs. A library's `name` is that of its folder, such as "huge".
 */
#pragma once

#include <glib.h>

/* Where an entry goes among those that the user has put into a list. */
typedef enum {
    PRELOAD_FIRST,
    PRELOAD_LAST,
} PreloadPlace;

/* Returns whether the loader can take the library, and otherwise sets `error`. */
gboolean preload_check(const char *name, GError **error);

/* Adds a library that has passed preload_check() to LD_PRELOAD, unless it is there already. */
void preload_add(const char *name, PreloadPlace place);

/* Adds an entry to a colon-separated list in the environment. */
void preload_extend(const char *variable, const char *entry, PreloadPlace place);
