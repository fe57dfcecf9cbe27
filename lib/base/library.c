#include "lib/base/library.h"

#include <dlfcn.h>
#include <string.h>

#include "lib/base/error.h"

static gboolean import_all(const PgLibrary *library)
{
    void *handle = dlopen(library->soname, RTLD_LAZY);
    for (const PgImport *import = library->imports; handle && import->name; import++) {
        void *address = dlsym(handle, import->name);
        if (!address)
            return FALSE;
        memcpy(import->pointer, &address, sizeof address);
    }
    return handle != NULL;
}

gboolean pg_library_load(PgLibrary *library, GError **error)
{
    static GMutex lock;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    library->is_loaded = library->is_loaded || import_all(library);
    return library->is_loaded ||
           pg_fail(error, PG_ERROR_IO, "cannot load %s: %s; install the package %s",
                   library->soname, dlerror(), library->package);
}
