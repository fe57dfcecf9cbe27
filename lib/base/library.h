/*
 * Loads a shared library when it is first needed. libcurl and libarchive bring some thirty others
 * with them, which would triple the time that every command takes to start.
 */
#pragma once

#include <glib.h>

typedef struct {
    const char *name;
    void *pointer; /* This points to the function pointer that receives the symbol's address. */
} PgImport;

typedef struct {
    const char *soname;
    const char *package;     /* The Debian package that the user is advised to install. */
    const PgImport *imports; /* The list ends with an entry that has no name. */
    gboolean is_loaded;
} PgLibrary;

/*
 * Loads the library and fills in its imports, unless that has been done. Fails if the library or
 * one of the imports is missing. Any thread may call this, any number of times. The library is
 * never unloaded.
 */
gboolean pg_library_load(PgLibrary *library, GError **error);
