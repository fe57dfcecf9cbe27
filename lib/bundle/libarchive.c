#include "lib/bundle/libarchive.h"

#include "lib/base/library.h"

#define IMPORT(name) {"archive_" #name, &pg_libarchive.name},

PgLibarchive pg_libarchive;

gboolean pg_libarchive_load(GError **error)
{
    static const PgImport imports[] = {{"archive_errno", &pg_libarchive.error_number},
                                       PG_LIBARCHIVE_FUNCTIONS(IMPORT){0}};
    static PgLibrary library = {
        .soname = "libarchive.so.13", .package = "libarchive13", .imports = imports};
    return pg_library_load(&library, error);
}
