/*
 * Loads a shared library when it is first needed. libcurl and libarchive bring some thirty others
 * with them, which would triple the time that every command takes to start.
 */
#pragma once

#include <glib.h>

typedef struct {
    const char *name;
    void *pointer; /* to the function pointer that gets its address */
} PgImport;

typedef struct {
    const char *soname;
    const char *package;     /* Debian's, to advise */
    const PgImport *imports; /* until one with no name */
    gboolean is_loaded;
} PgLibrary;

/* Any thread may call it, any number of times. The library is never unloaded. */
gboolean pg_library_load(PgLibrary *library, GError **error);
