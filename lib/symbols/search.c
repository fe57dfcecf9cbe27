#include "lib/symbols/search.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

static const char *setting(const char *name)
{
    return g_getenv(name) ?: "";
}

gboolean pg_search_is_directed(void)
{
    return *setting("PAGEIN_SYSROOT") || *setting("PAGEIN_DEBUG_DIRS");
}

char *pg_build_id_text(GBytes *build_id)
{
    if (!build_id)
        return NULL;
    size_t size_bytes;
    const uint8_t *bytes = g_bytes_get_data(build_id, &size_bytes);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size_bytes; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

char *pg_build_id_path(GBytes *build_id, const char *suffix)
{
    g_autofree char *digits = pg_build_id_text(build_id);
    return g_strdup_printf(".build-id/%.2s/%s%s", digits, digits + strnlen(digits, 2), suffix);
}

static char *refusal(const char *path, const PgBinary *binary, const PgFile *file)
{
    if (!file->build_id)
        return g_strdup_printf("%s is not used: its size or time is not that of the recorded %s",
                               path, file->path);
    g_autofree char *wanted = pg_build_id_text(file->build_id);
    g_autofree char *found = pg_build_id_text(pg_binary_build_id(binary));
    return g_strdup_printf("%s is not used: its build id is %s, but the recorded %s had %s", path,
                           found ?: "missing", file->path, wanted);
}

static PgBinary *open_first(const GPtrArray *paths, const PgFile *file, gboolean needs_debug_data,
                            GPtrArray *refusals)
{
    guint earlier_count = refusals->len;
    g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < paths->len; i++) {
        char *path = g_ptr_array_index(paths, i);
        g_autoptr(PgBinary) binary = g_hash_table_add(tried, path) ? pg_binary_open(path) : NULL;
        if (binary && !pg_binary_is_recorded(binary, file)) {
            g_ptr_array_add(refusals, refusal(path, binary, file));
        } else if (binary && (!needs_debug_data || pg_binary_has_debug_data(binary))) {
            g_ptr_array_set_size(refusals, (gint)earlier_count);
            return g_steal_pointer(&binary);
        }
    }
    return NULL;
}

PgBinary *pg_search_binary(const PgFile *file, GPtrArray *refusals)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_build_filename(setting("PAGEIN_SYSROOT"), file->path, NULL));
    g_ptr_array_add(paths, g_strdup(file->path));
    return open_first(paths, file, FALSE, refusals);
}

/*
 * libdebuginfod is loaded only when it is needed. It brings curl and TLS with it, which would slow
 * the start of every command.
 */
static char *download_debug_file(const char *build_id)
{
    void *library = *setting("DEBUGINFOD_URLS")
                        ? dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE)
                        : NULL;
    if (!library)
        return NULL;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    char *path = NULL;
    if (client) {
        int fd = find(client, build_id, 0, &path);
        if (fd >= 0)
            close(fd);
        end(client);
    }
    dlclose(library);
    return path;
}

GPtrArray *pg_search_debug_paths(const char *path, GBytes *build_id, const char *link)
{
    const char *sysroot = setting("PAGEIN_SYSROOT");
    g_autofree char *home = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *debug_name =
        link ? g_path_get_basename(link) : g_strconcat(name, ".debug", NULL);
    g_autofree char *by_id = build_id ? pg_build_id_path(build_id, ".debug") : g_strdup(debug_name);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    g_auto(GStrv) folders = g_strsplit(setting("PAGEIN_DEBUG_DIRS"), ":", -1);
    for (GStrv folder = folders; *folder; folder++) {
        if (!**folder)
            continue;
        g_ptr_array_add(paths, g_build_filename(*folder, by_id, NULL));
        g_ptr_array_add(paths, g_build_filename(*folder, home, debug_name, NULL));
        g_ptr_array_add(paths, g_build_filename(*folder, debug_name, NULL));
        g_ptr_array_add(paths, g_build_filename(*folder, name, NULL));
    }
    const char *const roots[] = {sysroot, ""};
    for (size_t i = !*sysroot; i < G_N_ELEMENTS(roots); i++) {
        const char *root = roots[i];
        g_ptr_array_add(paths, g_build_filename(root, SYSTEM_DEBUG_FOLDER, by_id, NULL));
        g_ptr_array_add(paths, g_build_filename(root, SYSTEM_DEBUG_FOLDER, home, debug_name, NULL));
        g_ptr_array_add(paths, g_build_filename(root, home, debug_name, NULL));
        g_ptr_array_add(paths, g_build_filename(root, home, ".debug", debug_name, NULL));
    }
    return paths;
}

/* Without a build id, only the checksum in the debug link tells the right file. */
static PgBinary *open_linked(const PgFile *file, const PgBinary *binary, GPtrArray *refusals)
{
    g_autoptr(GPtrArray) paths =
        pg_search_debug_paths(file->path, NULL, pg_binary_debug_link(binary));
    g_autofree char *refused = NULL;
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(PgBinary) found = pg_binary_open(paths->pdata[i]);
        if (found && pg_binary_links_to(binary, found))
            return g_steal_pointer(&found);
        if (found && !refused)
            refused =
                g_strdup_printf("%s is not used: its checksum is not the one that %s links to",
                                (const char *)paths->pdata[i], file->path);
    }
    if (refused)
        g_ptr_array_add(refusals, g_steal_pointer(&refused));
    return NULL;
}

PgBinary *pg_search_debug_file(const PgFile *file, const PgBinary *binary, GPtrArray *refusals)
{
    /* A run without names has no build ids, but the binary that it matches does. */
    PgFile wanted = {.path = file->path,
                     .build_id = binary ? pg_binary_build_id(binary) : file->build_id};
    g_autofree char *build_id = pg_build_id_text(wanted.build_id);
    if (!build_id || !*build_id)
        return binary && pg_binary_debug_link(binary) ? open_linked(file, binary, refusals) : NULL;
    g_autoptr(GPtrArray) paths = pg_search_debug_paths(
        file->path, wanted.build_id, binary ? pg_binary_debug_link(binary) : NULL);
    PgBinary *found = open_first(paths, &wanted, TRUE, refusals);
    char *download = found ? NULL : download_debug_file(build_id);
    if (!download)
        return found;
    g_ptr_array_set_size(paths, 0);
    g_ptr_array_add(paths, download);
    return open_first(paths, &wanted, TRUE, refusals);
}
