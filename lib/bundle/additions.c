#include "lib/bundle/additions.h"

#include "lib/base/error.h"

static PgBundleEntry *put(PgBundle *bundle, const char *path, uint32_t mode, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (folder[1] && !put(bundle, folder, S_IFDIR | 0755, error))
        return NULL;
    PgBundleEntry *entry = pg_bundle_add_entry(bundle, path);
    /* The entry is new if it has no mode and the first of the fates. */
    gboolean was_held = entry->mode && pg_fate_is_held(entry->fate);
    if (was_held && !entry->stand_in) {
        if ((entry->mode ^ mode) & S_IFMT)
            pg_fail(error, PG_ERROR_FAILED, "the bundle has %s, which is not a %s", path,
                    S_ISDIR(mode) ? "folder" : "file");
        return (entry->mode ^ mode) & S_IFMT ? NULL : entry;
    }
    bundle->held_count += !was_held;
    entry->fate = PG_FATE_PACKED;
    entry->stand_in = PG_STAND_IN_NONE;
    entry->mode = mode;
    entry->uid = entry->gid = entry->size_bytes = entry->modified_ns = 0;
    g_clear_pointer(&entry->target, g_free);
    struct stat status;
    if ((!entry->parent || entry->parent->inode) && pg_bundle_stat(bundle, path, &status) == 0 &&
        S_ISDIR(status.st_mode) && S_ISDIR(mode)) {
        entry->mode = status.st_mode;
        entry->inode = status.st_ino;
        pg_bundle_take_owner(bundle, entry, &status);
    }
    return entry;
}

PgBundleEntry *pg_bundle_put(PgBundle *bundle, const char *path, uint32_t mode, GBytes *content,
                             GError **error)
{
    PgBundleEntry *entry = put(bundle, path, mode | (content ? S_IFREG : S_IFDIR), error);
    pg_bundle_sort(bundle);
    if (entry && content) {
        g_bytes_unref(entry->content);
        entry->content = g_bytes_ref(content);
        bundle->held_bytes += g_bytes_get_size(content) - entry->size_bytes;
        entry->size_bytes = g_bytes_get_size(content);
    }
    return entry;
}
