#include "lib/base/path_walk.h"

#include <string.h>

#define MAX_LINKS 40 /* the kernel's MAXSYMLINKS */

static gboolean is_dots(const char *name, size_t length, size_t count)
{
    return length == count && strncmp(name, "..", count) == 0;
}

static void go_up(GString *done)
{
    const char *slash = strrchr(done->str, '/');
    g_string_truncate(done, slash ? slash - done->str : 0);
}

char *pg_path_resolve(const PgPathTree *tree, const char *folder, const char *path,
                      gboolean follow_last)
{
    GString *done = g_string_new(NULL);
    g_autofree char *names =
        *path == '/' ? g_strdup(path) : g_strconcat(folder, *path ? "/" : "", path, NULL);
    int link_count = 0;
    for (const char *rest = names; *(rest += strspn(rest, "/"));) {
        const char *name = rest;
        size_t length = strcspn(name, "/");
        rest += length;
        if (is_dots(name, length, 2))
            go_up(done);
        if (is_dots(name, length, 1) || is_dots(name, length, 2))
            continue;
        g_string_append_len(g_string_append_c(done, '/'), name, (gssize)length);
        gboolean may_follow =
            (*rest || follow_last) && link_count < MAX_LINKS && !pg_path_is_kernels(done->str);
        const char *target = may_follow ? tree->target_of(done->str, tree->data) : NULL;
        char *longer = target ? g_strconcat(target, rest, NULL) : NULL;
        if (tree->passed && (longer || rest[strspn(rest, "/")]))
            tree->passed(done->str, longer != NULL, tree->data);
        if (!longer)
            continue;
        link_count++;
        g_free(names);
        rest = names = longer;
        if (*names == '/')
            g_string_truncate(done, 0);
        go_up(done);
    }
    if (done->len == 0)
        g_string_append_c(done, '/');
    return g_string_free(done, FALSE);
}

gboolean pg_path_is_resolved(const char *path)
{
    if (*path != '/')
        return FALSE;
    if (!path[1])
        return TRUE;
    for (size_t length; *path++; path += length) {
        length = strcspn(path, "/");
        if (length == 0 || is_dots(path, length, 1) || is_dots(path, length, 2))
            return FALSE;
    }
    return TRUE;
}

gboolean pg_path_is_within(const char *path, const char *folder)
{
    size_t length = folder[1] ? strlen(folder) : 0;
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

gboolean pg_path_is_kernels(const char *path)
{
    return pg_path_is_within(path, "/proc") || pg_path_is_within(path, "/sys") ||
           pg_path_is_within(path, "/dev");
}
