#include "preload/launch/environment.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/error.h"

static char *folder_of(const char *name)
{
    g_autofree char *relative = g_build_filename(PAGEIN_LIBEXEC, name, NULL);
    return pg_installed_path(relative);
}

gboolean preload_check(const char *name, GError **error)
{
    g_autofree char *folder = folder_of(name);
    g_autofree char *own = g_strdup_printf("%s/x86_64/libpagein-%s.so", folder, name);
    if (access(own, R_OK) != 0)
        return pg_fail(error, PG_ERROR_IO,
                       "cannot read %s: %s. Install pagein again, on glibc 2.35 or later", own,
                       g_strerror(errno));
    return !strpbrk(folder, ":;") ||
           pg_fail(error, PG_ERROR_IO,
                   "the loader cannot take a library from %s; move pagein to a path with no colon "
                   "or semicolon",
                   folder);
}

void preload_add(const char *name, PreloadPlace place)
{
    g_autofree char *folder = folder_of(name);
    g_autofree char *file = g_strdup_printf("libpagein-%s.so", name);
    g_autofree char *by_platform = g_build_filename(folder, "$PLATFORM", NULL);
    g_autofree char *library = g_build_filename(by_platform, file, NULL);
    /* AddressSanitizer would end a program that has any library before its own. */
    preload_extend("ASAN_OPTIONS", "verify_asan_link_order=0", PRELOAD_LAST);
    const char *preloads = g_getenv("LD_PRELOAD");
    if (preloads && strstr(preloads, file))
        return;
    /* A space ends an entry of LD_PRELOAD, but not one of the search path. */
    gboolean has_space = strchr(folder, ' ') != NULL;
    if (has_space)
        preload_extend("LD_LIBRARY_PATH", by_platform, PRELOAD_LAST);
    preload_extend("LD_PRELOAD", has_space ? file : library, place);
}

void preload_extend(const char *variable, const char *entry, PreloadPlace place)
{
    const char *old = g_getenv(variable);
    g_autofree char *list = !old || !*old            ? g_strdup(entry)
                            : place == PRELOAD_FIRST ? g_strconcat(entry, ":", old, NULL)
                                                     : g_strconcat(old, ":", entry, NULL);
    g_setenv(variable, list, TRUE);
}
