#include "lib/bundle/bundle.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/path_walk.h"
#include "lib/bundle/attributes.h"
#include "lib/bundle/pattern.h"
#include "lib/bundle/secrets.h"
#include "lib/bundle/twins.h"

/* A list must come quickly, so for a list each file is searched for keys only this far. */
#define LIST_SEARCH_BYTES (UINT64_C(16) << 20)

const char *pg_fate_name(PgFate fate)
{
    static const char *const names[PG_FATE_COUNT] = {
        "packed",  "emptied", "passage",  "name",   "created", "failed",  "kernel",
        "special", "dropped", "excluded", "secret", "removed", "missing", "unreadable"};
    return names[fate];
}

static void free_entry(void *data)
{
    PgBundleEntry *entry = data;
    g_free(entry->path);
    g_free(entry->target);
    g_clear_pointer(&entry->attributes, g_ptr_array_unref);
    g_free(entry->dropped);
    g_bytes_unref(entry->content);
    g_free(entry);
}

void pg_bundle_free(PgBundle *bundle)
{
    g_hash_table_unref(bundle->by_path);
    g_ptr_array_unref(bundle->entries);
    g_ptr_array_unref(bundle->idle_globs);
    g_clear_pointer(&bundle->layout, g_ptr_array_unref);
    if (bundle->root_fd >= 0)
        close(bundle->root_fd);
    g_free(bundle->root);
    g_free(bundle);
}

static const char *in_root(const char *path)
{
    return path[1] ? path + 1 : ".";
}

PgBundleEntry *pg_bundle_add_entry(PgBundle *bundle, const char *path)
{
    PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, path);
    if (entry || !path[1])
        return entry;
    g_autofree char *folder = g_path_get_dirname(path);
    entry = g_new0(PgBundleEntry, 1);
    entry->path = g_strdup(path);
    entry->used = g_hash_table_lookup(bundle->footprint->paths, path);
    entry->parent = pg_bundle_add_entry(bundle, folder);
    g_hash_table_insert(bundle->by_path, entry->path, entry);
    g_ptr_array_add(bundle->entries, entry);
    return entry;
}

static void mark_way(const PgBundleEntry *entry)
{
    for (PgBundleEntry *above = (PgBundleEntry *)entry->parent; above;
         above = (PgBundleEntry *)above->parent) {
        above->leads_to_needed = TRUE;
        above->leads_to_included |= entry->is_included;
    }
}

typedef struct {
    PgBundle *bundle;
    gboolean trusts_recording;
    char target[PATH_MAX];
} Search;

static const char *target_of(const char *path, void *data)
{
    Search *search = data;
    const PgUsedPath *used = g_hash_table_lookup(search->bundle->footprint->paths, path);
    if (search->trusts_recording && used && used->mode)
        return used->target;
    ssize_t length = readlinkat(search->bundle->root_fd, in_root(path), search->target,
                                sizeof search->target - 1);
    search->target[MAX(length, 0)] = '\0';
    return length > 0 ? search->target : NULL;
}

char *pg_bundle_resolve(const PgBundle *bundle, const char *path, gboolean follow_last)
{
    g_autofree char *folder = g_get_current_dir();
    Search search = {(PgBundle *)bundle, TRUE, ""};
    return pg_path_resolve(&(PgPathTree){target_of, NULL, &search}, folder, path, follow_last);
}

const PgBundleEntry *pg_bundle_find(const PgBundle *bundle, const char *path)
{
    const PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, path);
    return entry && pg_fate_is_held(entry->fate) && !entry->stand_in ? entry : NULL;
}

static const char *held_target_of(const char *path, void *bundle)
{
    const PgBundleEntry *entry = pg_bundle_find(bundle, path);
    return entry ? entry->target : NULL;
}

char *pg_bundle_resolve_inside(const PgBundle *bundle, const char *folder, const char *path)
{
    return pg_path_resolve(&(PgPathTree){held_target_of, NULL, (void *)bundle}, folder, path, TRUE);
}

static PgBundleEntry *include(PgBundle *bundle, const char *path)
{
    PgBundleEntry *entry = pg_bundle_add_entry(bundle, path);
    if (entry) {
        entry->is_included = TRUE;
        mark_way(entry);
    }
    return entry;
}

static void include_link(const char *path, gboolean is_link, void *search)
{
    if (is_link && pg_footprint_takes_path(path))
        include(((Search *)search)->bundle, path);
}

static PgBundleEntry *include_data(PgBundle *bundle, const char *path)
{
    PgBundleEntry *entry = pg_bundle_add_entry(bundle, path);
    entry->is_data = TRUE;
    mark_way(entry);
    return entry;
}

/* This is either include() or include_data(). */
typedef PgBundleEntry *Includer(PgBundle *bundle, const char *path);

static gboolean include_contents(PgBundle *bundle, const char *path, Includer *take, GError **error)
{
    int fd =
        openat(bundle->root_fd, in_root(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOTDIR || errno == ELOOP ||
               pg_fail(error, PG_ERROR_IO, "cannot include %s: %s", path, g_strerror(errno));
    DIR *folder = fdopendir(fd);
    gboolean done = TRUE;
    for (const struct dirent *name; done && (name = readdir(folder));) {
        g_autofree char *inner = g_build_filename(path, name->d_name, NULL);
        if (!pg_path_is_resolved(inner) || pg_path_is_kernels(inner))
            continue;
        if (!pg_footprint_takes_path(inner))
            done = pg_fail(error, PG_ERROR_LIMIT,
                           "cannot include %s: it has more than 4,095 bytes or 256 names", inner);
        else if (take(bundle, inner) && (name->d_type == DT_DIR || name->d_type == DT_UNKNOWN))
            done = include_contents(bundle, inner, take, error);
    }
    closedir(folder);
    return done;
}

static gboolean include_named(PgBundle *bundle, const char *given, Includer *take, GError **error)
{
    g_autofree char *folder = g_get_current_dir();
    Search search = {bundle, FALSE, ""};
    g_autofree char *path =
        pg_path_resolve(&(PgPathTree){target_of, include_link, &search}, folder, given, TRUE);
    if (pg_path_is_kernels(path))
        return pg_fail(error, PG_ERROR_USAGE,
                       "cannot include %s: a bundle gets /proc, /sys and /dev where it runs",
                       given);
    struct stat status;
    errno = ENAMETOOLONG;
    if (!pg_footprint_takes_path(path) || pg_bundle_stat(bundle, path, &status) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot include %s: %s", given, g_strerror(errno));
    if (take == include_data && (!S_ISDIR(status.st_mode) || !path[1]))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--data needs a folder below the root, and %s is none", given);
    PgBundleEntry *entry = take(bundle, path);
    if (entry)
        entry->is_named = TRUE;
    return include_contents(bundle, path, take, error);
}

static gboolean matches(const GPtrArray *globs, const char *path, gboolean *has_matched)
{
    gboolean any = FALSE;
    for (guint i = 0; i < globs->len; i++) {
        const char *glob = globs->pdata[i];
        if (fnmatch(glob, strchr(glob, '/') ? path : strrchr(path, '/') + 1, 0) == 0)
            any = has_matched[i] = TRUE;
    }
    return any;
}

static gboolean is_outside(const char *const *under, const char *path)
{
    for (const char *const *folder = under; *folder; folder++)
        if (pg_path_is_within(path, *folder) || pg_path_is_within(*folder, path))
            return FALSE;
    return *under != NULL;
}

int pg_bundle_stat(const PgBundle *bundle, const char *path, struct stat *status)
{
    return fstatat(bundle->root_fd, in_root(path), status, AT_SYMLINK_NOFOLLOW);
}

guint pg_bundle_hash_inode(const void *entry)
{
    return g_int64_hash(&((const PgBundleEntry *)entry)->inode);
}

gboolean pg_bundle_is_same_inode(const void *one, const void *other)
{
    const PgBundleEntry *a = one, *b = other;
    return a->inode == b->inode && a->device == b->device;
}

int pg_bundle_open(const PgBundle *bundle, const PgBundleEntry *entry)
{
    int fd = openat(bundle->root_fd, in_root(entry->path),
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_dev == entry->device &&
                   status.st_ino == entry->inode))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

GBytes *pg_bundle_read(const PgBundle *bundle, const PgBundleEntry *entry)
{
    if (entry->content)
        return g_bytes_ref(entry->content);
    int fd = S_ISREG(entry->mode) ? pg_bundle_open(bundle, entry) : -1;
    if (fd < 0)
        return NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    close(fd);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

/*
 * Works out whether a file has changed, and whether a run changed it. The recorder looks at a file
 * a moment after the program did, and sees no write through a mapping, so the file's own times must
 * tell. A file that was put back after the run has its old time of modification, but a new time of
 * status change.
 */
static PgAlteration change_of(const PgBundleEntry *entry, uint64_t status_changed_ns)
{
    const PgUsedPath *used = entry->used;
    if (!used || used->need < PG_NEED_PASSAGE || entry->is_data)
        return PG_UNCHANGED;
    gboolean is_older = entry->modified_ns < used->run_start_ns;
    if (used->altered && !S_ISDIR(entry->mode)) {
        if (!is_older || status_changed_ns <= used->run_end_ns)
            return PG_CHANGED_BY_RUN;
        if (used->modified_ns >= used->run_start_ns)
            return PG_UNCHANGED; /* The recorder looked too late to know the old file. */
    } else if (S_ISREG(entry->mode) && used->uses & PG_USE_BIT(OPEN) && !is_older &&
               entry->modified_ns <= used->run_end_ns) {
        return PG_CHANGED_BY_RUN;
    }
    uint32_t compared = used->mode & ALLPERMS && S_ISREG(used->mode) ? S_IFMT | ALLPERMS : S_IFMT;
    gboolean differs = used->varies || (used->mode ^ entry->mode) & compared ||
                       g_strcmp0(used->target, entry->target) != 0 ||
                       (S_ISREG(used->mode) && (used->size_bytes != entry->size_bytes ||
                                                used->modified_ns != entry->modified_ns));
    return used->mode && differs ? PG_CHANGED_SINCE : PG_UNCHANGED;
}

void pg_bundle_take_owner(const PgBundle *bundle, PgBundleEntry *entry, const struct stat *status)
{
    const PgFootprint *runs = bundle->footprint;
    gboolean is_usual = bundle->owners == PG_OWNERS_USUAL;
    gboolean is_own = is_usual && (status->st_uid == geteuid() || status->st_uid == runs->uid);
    gboolean is_own_group =
        is_usual && (status->st_gid == getegid() || status->st_gid == runs->gid);
    entry->uid = is_own || bundle->owners == PG_OWNERS_ROOT ? 0 : status->st_uid;
    entry->gid = is_own_group || bundle->owners == PG_OWNERS_ROOT ? 0 : status->st_gid;
}

static void take_rights(const PgBundle *bundle, PgBundleEntry *entry, const struct stat *status)
{
    g_autoptr(GString) dropped = g_string_new(NULL);
    /*
     * Where the bundle is unpacked, the file may be root's, or its owner's number another user's.
     */
    uint32_t lent = (status->st_uid ? S_ISUID : 0) | (status->st_gid ? S_ISGID : 0);
    if (S_ISREG(entry->mode) && entry->mode & lent) {
        pg_list_append(dropped, "its set-id bit, since it is not root's");
        entry->mode &= ~lent;
    }
    pg_bundle_take_owner(bundle, entry, status);
    g_autofree char *path = g_build_filename(bundle->root, entry->path, NULL);
    entry->attributes = pg_attributes_read(path, dropped);
    entry->dropped = dropped->len ? g_strdup(dropped->str) : NULL;
}

/* Tells whether a server used the entry, and the user has not asked for what it holds. */
static gboolean is_servers_own(const PgBundle *bundle, const PgBundleEntry *entry)
{
    return bundle->footprint->is_server && entry->used && !entry->is_included && !entry->is_data;
}

/*
 * Tells whether a server replaced what a file held, and could not make the file anew. An
 * administrator prepares such a file for a server's user, as in a folder that is root's.
 */
static gboolean was_prepared(const PgBundle *bundle, const PgBundleEntry *entry)
{
    const PgBundleEntry *folder = entry->parent;
    struct stat status;
    return is_servers_own(bundle, entry) && !(entry->used->uses & PG_USE_BIT(REMOVE)) && folder &&
           pg_fate_is_held(folder->fate) && S_ISDIR(folder->mode) &&
           !(folder->mode & (S_IWGRP | S_IWOTH)) && bundle->owners == PG_OWNERS_KEPT &&
           pg_bundle_stat(bundle, entry->path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_uid != 0 && status.st_uid != folder->uid;
}

gboolean pg_path_names_log(const char *path)
{
    static PgPattern log = {.text = "(?xi) [/._-] logs? (?: [._-] [^/]* )? (?: / [^/]+ ){0,2} $"
                                    "| \\. (?: out | err ) $"};
    return pg_pattern_is_in(&log, path, -1);
}

/* Replaces what was recorded of an entry with what is there now, and returns the entry's fate. */
static PgFate look_at(const PgBundle *bundle, PgBundleEntry *entry, PgFate fate)
{
    struct stat status;
    if (pg_bundle_stat(bundle, entry->path, &status) != 0)
        return errno == ENOENT ? PG_FATE_MISSING : PG_FATE_UNREADABLE;
    /*
     * A folder's time changes whenever a file is made in it, such as the bundle itself. A folder
     * therefore keeps its recorded time. If a folder only leads to something and has no recorded
     * time, it gets none.
     */
    if (!S_ISDIR(status.st_mode) || (!S_ISDIR(entry->mode) && fate != PG_FATE_PASSAGE))
        entry->modified_ns = pg_timespec_ns(status.st_mtim);
    entry->mode = status.st_mode;
    entry->size_bytes = S_ISREG(status.st_mode) ? status.st_size : 0;
    entry->device = status.st_dev;
    entry->inode = status.st_ino;
    g_free(entry->target);
    entry->target = S_ISLNK(status.st_mode)
                        ? g_strdup(target_of(entry->path, &(Search){(PgBundle *)bundle, FALSE, ""}))
                        : NULL;
    entry->has_other_names = S_ISREG(status.st_mode) && status.st_nlink > 1;
    entry->change = change_of(entry, pg_timespec_ns(status.st_ctim));
    take_rights(bundle, entry, &status);
    if (!S_ISREG(entry->mode))
        return fate == PG_FATE_PASSAGE && !S_ISDIR(entry->mode) ? PG_FATE_PACKED : fate;

    if (fate == PG_FATE_EMPTIED ||
        (is_servers_own(bundle, entry) && pg_used_path_is_log(entry->used) &&
         pg_path_names_log(entry->path))) {
        entry->content = g_bytes_new(NULL, 0);
        entry->size_bytes = entry->modified_ns = 0;
        entry->change = PG_UNCHANGED;
        return PG_FATE_EMPTIED;
    }
    int fd = pg_bundle_open(bundle, entry);
    if (fd < 0)
        return PG_FATE_UNREADABLE;
    close(fd);
    return PG_FATE_PACKED;
}

static PgFate wanted_fate(const PgBundleEntry *entry)
{
    static const PgFate by_need[] = {
        [PG_NEED_KERNEL] = PG_FATE_KERNEL,   [PG_NEED_FAILED] = PG_FATE_FAILED,
        [PG_NEED_CREATED] = PG_FATE_CREATED, [PG_NEED_NAME] = PG_FATE_NAME,
        [PG_NEED_PASSAGE] = PG_FATE_PASSAGE, [PG_NEED_WHOLE] = PG_FATE_PACKED};
    PgFate fate = entry->is_included || entry->is_data ? PG_FATE_PACKED
                  : entry->used                        ? by_need[entry->used->need]
                  : pg_path_is_kernels(entry->path)    ? PG_FATE_KERNEL
                                                       : PG_FATE_FAILED;
    if (entry->is_excluded && !entry->is_included)
        return entry->leads_to_included ? PG_FATE_PASSAGE : PG_FATE_EXCLUDED;
    return entry->leads_to_needed ? MIN(fate, PG_FATE_PASSAGE) : fate;
}

static PgFate fate_of(const PgBundle *bundle, PgBundleEntry *entry)
{
    PgFate fate = wanted_fate(entry);
    const PgBundleEntry *parent = entry->parent;
    if (fate == PG_FATE_CREATED && was_prepared(bundle, entry))
        fate = PG_FATE_EMPTIED;
    if (!pg_fate_is_held(fate))
        return fate;
    /* All that a data folder holds now is marked as data. Anything else has left it since. */
    if (parent && (parent->is_data || parent->fate == PG_FATE_DROPPED) && !entry->is_data)
        return PG_FATE_DROPPED;
    if (parent &&
        (!pg_fate_is_held(parent->fate) || (bundle->root_fd >= 0 && !S_ISDIR(parent->mode))))
        fate = parent->fate >= PG_FATE_SECRET ? parent->fate : PG_FATE_MISSING;
    else if (fate != PG_FATE_NAME && bundle->root_fd >= 0)
        fate = look_at(bundle, entry, fate);
    if (fate == PG_FATE_MISSING && entry->used && entry->used->uses & PG_USE_BIT(REMOVE))
        return PG_FATE_REMOVED;
    if (!pg_fate_is_held(fate))
        return fate;
    gboolean is_plain = S_ISREG(entry->mode) || S_ISDIR(entry->mode) || S_ISFIFO(entry->mode) ||
                        (S_ISLNK(entry->mode) && entry->target);
    return is_plain || (!entry->mode && fate != PG_FATE_NAME) ? fate : PG_FATE_SPECIAL;
}

static void settle(PgBundle *bundle, PgBundleEntry *entry)
{
    const PgUsedPath *used = entry->used;
    if (used) {
        entry->mode = used->mode;
        entry->size_bytes = S_ISREG(used->mode) ? pg_used_path_size(used) : 0;
        entry->modified_ns = used->modified_ns;
        entry->target = g_strdup(used->target);
    }
    entry->fate = fate_of(bundle, entry);
    if (entry->fate == PG_FATE_NAME)
        entry->size_bytes = 0;
}

/* A link that leads to something real in the bundle needs no stand-in. */
static PgStandIn stand_in_for(const PgBundle *bundle, const PgBundleEntry *entry)
{
    if (S_ISDIR(entry->mode))
        return PG_STAND_IN_FOLDER;
    if (S_ISLNK(entry->mode)) {
        g_autofree char *path = pg_bundle_resolve(bundle, entry->path, TRUE);
        const PgBundleEntry *end = g_hash_table_lookup(bundle->by_path, path);
        return end && end->fate <= PG_FATE_PASSAGE ? PG_STAND_IN_NONE : PG_STAND_IN_LINK;
    }
    const PgUsedPath *folder =
        entry->parent ? entry->parent->used : g_hash_table_lookup(bundle->footprint->paths, "/");
    return S_ISREG(entry->mode) && folder && folder->is_listed_by_type ? PG_STAND_IN_FILE
                                                                       : PG_STAND_IN_LINK;
}

/* Chooses an entry's stand-in and adds the entry to the totals. Every fate must be known first. */
static void conclude(PgBundle *bundle, PgBundleEntry *entry)
{
    if (entry->fate == PG_FATE_NAME)
        entry->stand_in = stand_in_for(bundle, entry);
    if (pg_fate_is_held(entry->fate)) {
        bundle->held_count++;
        bundle->held_bytes += entry->size_bytes;
    } else {
        entry->change = PG_UNCHANGED;
    }
}

static int compare_entries(const void *one, const void *other)
{
    return pg_footprint_compare_paths((*(PgBundleEntry *const *)one)->path,
                                      (*(PgBundleEntry *const *)other)->path);
}

void pg_bundle_sort(PgBundle *bundle)
{
    g_ptr_array_sort(bundle->entries, compare_entries);
}

/*
 * Returns a new glob whose leading folders are resolved, since they may be relative or have links.
 */
static char *resolve_glob(const PgBundle *bundle, const char *glob)
{
    const char *slash = memrchr(glob, '/', strcspn(glob, "*?[\\"));
    if (!slash)
        return g_strdup(glob);
    g_autofree char *given = g_strndup(glob, slash + 1 - glob);
    g_autofree char *folder = pg_bundle_resolve(bundle, given, TRUE);
    GString *resolved = g_string_new(NULL);
    for (const char *letter = folder[1] ? folder : ""; *letter; letter++)
        g_string_append_c(g_string_append_c(resolved, '\\'), *letter);
    return g_string_free(g_string_append(resolved, slash), FALSE);
}

static void settle_all(PgBundle *bundle, const PgBundleShape *shape)
{
    g_autoptr(GPtrArray) under = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *folder = shape->under; folder && *folder; folder++)
        g_ptr_array_add(under, pg_bundle_resolve(bundle, *folder, TRUE));
    for (const char *const *folder = shape->data; under->len && folder && *folder; folder++)
        g_ptr_array_add(under, pg_bundle_resolve(bundle, *folder, TRUE));
    g_ptr_array_add(under, NULL);
    g_autoptr(GPtrArray) excluded = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *glob = shape->excluded; glob && *glob; glob++)
        g_ptr_array_add(excluded, resolve_glob(bundle, *glob));
    g_autofree gboolean *has_matched = g_new0(gboolean, excluded->len);
    pg_bundle_sort(bundle);
    for (guint i = 0; i < bundle->entries->len; i++) {
        PgBundleEntry *entry = bundle->entries->pdata[i];
        entry->is_excluded = matches(excluded, entry->path, has_matched) ||
                             (entry->parent && entry->parent->is_excluded) ||
                             is_outside((const char *const *)under->pdata, entry->path);
        settle(bundle, entry);
    }
    for (guint i = 0; i < excluded->len; i++)
        if (!has_matched[i])
            g_ptr_array_add(bundle->idle_globs, g_strdup(shape->excluded[i]));
}

PgBundle *pg_bundle_new(const PgFootprint *footprint, const PgBundleShape *shape, GError **error)
{
    g_autoptr(PgBundle) bundle = g_new0(PgBundle, 1);
    bundle->footprint = footprint;
    bundle->entries = g_ptr_array_new_with_free_func(free_entry);
    bundle->idle_globs = g_ptr_array_new_with_free_func(g_free);
    bundle->by_path = g_hash_table_new(g_str_hash, g_str_equal);
    bundle->root = g_strdup(shape->root);
    bundle->owners =
        shape->owners == PG_OWNERS_USUAL && footprint->is_server ? PG_OWNERS_KEPT : shape->owners;
    bundle->root_fd = shape->root ? open(shape->root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (shape->root && bundle->root_fd < 0) {
        pg_fail(error, PG_ERROR_IO, "cannot use %s as the root: %s", shape->root,
                g_strerror(errno));
        return NULL;
    }
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, footprint->paths);
    for (const PgUsedPath *used; g_hash_table_iter_next(&paths, NULL, (void **)&used);) {
        const PgBundleEntry *entry = pg_bundle_add_entry(bundle, used->path);
        if (entry && used->need >= PG_NEED_NAME)
            mark_way(entry);
    }
    for (const char *const *path = shape->included; path && *path; path++)
        if (!include_named(bundle, *path, include, error))
            return NULL;
    for (const char *const *path = shape->data; path && *path; path++)
        if (!include_named(bundle, *path, include_data, error))
            return NULL;
    settle_all(bundle, shape);
    pg_bundle_withhold_secrets(bundle, shape->is_for_packing ? G_MAXUINT64 : LIST_SEARCH_BYTES);
    for (guint i = 0; i < bundle->entries->len; i++)
        conclude(bundle, bundle->entries->pdata[i]);
    pg_bundle_join_twins(bundle);
    return g_steal_pointer(&bundle);
}
