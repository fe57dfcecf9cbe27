#include "lib/bundle/secrets.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path_walk.h"
#include "lib/bundle/secret_content.h"
#include "lib/bundle/secret_names.h"
#include "lib/net/key.h"

#define PLACE_DEPTH 3 /* A place such as ~/.aws is searched this many levels deep. */

typedef struct {
    PgBundle *bundle;
    char *own_folder;     /* this user's configuration of pagein, resolved */
    GHashTable *given;    /* the values of options such as --key-file, as they were spelled */
    GHashTable *paths;    /* the resolved paths that a secret's name leads to */
    GHashTable *inodes;   /* a PgBundleEntry with the device and inode of each secret */
    GHashTable *searched; /* the folders that have been searched for secrets' names */
} Secrets;

static void clear_secrets(Secrets *secrets)
{
    g_free(secrets->own_folder);
    g_hash_table_unref(secrets->given);
    g_hash_table_unref(secrets->paths);
    g_hash_table_unref(secrets->inodes);
    g_hash_table_unref(secrets->searched);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Secrets, clear_secrets)

static gboolean is_secret_path(const Secrets *secrets, const char *path)
{
    return pg_path_is_secret(path) || pg_path_is_within(path, secrets->own_folder);
}

static void add_secret(Secrets *secrets, const char *name)
{
    char *path = pg_bundle_resolve(secrets->bundle, name, TRUE);
    struct stat status;
    /* Some package managers hard-link all empty files to one, and an empty file holds no secret. */
    if (g_hash_table_add(secrets->paths, path) &&
        pg_bundle_stat(secrets->bundle, path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size > 0) {
        PgBundleEntry identity = {.device = status.st_dev, .inode = status.st_ino};
        g_hash_table_add(secrets->inodes, g_memdup2(&identity, sizeof identity));
    }
}

/* Finds secrets that no run named, since a run may have reached one by another of its names. */
static void search_folder(Secrets *secrets, const char *folder, int depth)
{
    g_autofree char *resolved = pg_bundle_resolve(secrets->bundle, folder, TRUE);
    g_autofree char *real = g_build_filename(secrets->bundle->root, resolved, NULL);
    g_autoptr(GDir) names = pg_path_is_kernels(resolved) ? NULL : g_dir_open(real, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (is_secret_path(secrets, path))
            add_secret(secrets, path);
        if (depth > 1)
            search_folder(secrets, path, depth - 1);
    }
}

static void search_home(Secrets *secrets, const char *home)
{
    search_folder(secrets, home, 1);
    for (const PgSecretPlace *place = PG_SECRET_PLACES; place->folder; place++) {
        g_autofree char *folder = g_build_filename(home, place->folder, NULL);
        search_folder(secrets, folder, g_str_equal(place->glob, "*") ? PLACE_DEPTH : 1);
    }
}

static gboolean is_home(const char *path)
{
    return g_str_equal(path, "/root") || fnmatch("/home/*", path, FNM_PATHNAME) == 0;
}

static void search_around(Secrets *secrets, const PgBundleEntry *entry)
{
    if (is_home(entry->path))
        search_home(secrets, entry->path);
    const PgBundleEntry *folder = entry->has_other_names ? entry->parent : NULL;
    if (entry->used && entry->used->uses & PG_USE_BIT(ENTER))
        folder = entry;
    for (; folder && g_hash_table_add(secrets->searched, folder->path); folder = folder->parent)
        search_folder(secrets, folder->path, 1);
}

static gboolean has_secret_name(const Secrets *secrets, const PgBundleEntry *entry)
{
    for (guint i = 0; entry->used && !entry->target && i < entry->used->user_count; i++) {
        const char *asked = entry->used->users[i].asked;
        g_autofree char *path = asked ? g_build_filename("/", asked, NULL) : NULL;
        if (asked && (g_hash_table_contains(secrets->given, asked) || pg_path_is_secret(path)))
            return TRUE;
    }
    return g_hash_table_contains(secrets->given, entry->path) ||
           is_secret_path(secrets, entry->path);
}

static gboolean has_secret_content(const PgBundle *bundle, const PgBundleEntry *entry,
                                   uint64_t searched_bytes)
{
    int fd = pg_bundle_open(bundle, entry);
    if (fd < 0)
        return FALSE; /* A file that cannot be opened cannot be packed either. */
    gboolean is_secret = pg_content_is_secret(fd, entry->path, entry->mode, searched_bytes);
    close(fd);
    return is_secret;
}

static void find_secrets(Secrets *secrets, uint64_t searched_bytes)
{
    const PgBundle *bundle = secrets->bundle;
    if (bundle->root) {
        search_home(secrets, "/");
        search_home(secrets, g_get_home_dir());
        search_folder(secrets, secrets->own_folder, PLACE_DEPTH);
    }
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        gboolean has_content = bundle->root && entry->fate == PG_FATE_PACKED && entry->size_bytes;
        if (!S_ISDIR(entry->mode) &&
            (has_secret_name(secrets, entry) ||
             (has_content && has_secret_content(bundle, entry, searched_bytes))))
            add_secret(secrets, entry->path);
        if (bundle->root && pg_fate_is_held(entry->fate))
            search_around(secrets, entry);
    }
}

void pg_bundle_withhold_secrets(PgBundle *bundle, uint64_t searched_bytes)
{
    g_autofree char *own_folder = pg_key_folder();
    g_auto(Secrets) secrets = {
        .bundle = bundle,
        .own_folder = pg_bundle_resolve(bundle, own_folder, TRUE),
        .given = g_hash_table_new(g_str_hash, g_str_equal),
        .paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .inodes =
            g_hash_table_new_full(pg_bundle_hash_inode, pg_bundle_is_same_inode, g_free, NULL),
        .searched = g_hash_table_new(g_str_hash, g_str_equal)};
    GHashTableIter options;
    g_hash_table_iter_init(&options, bundle->footprint->options);
    for (char *option; g_hash_table_iter_next(&options, (void **)&option, NULL);)
        if (pg_option_names_secret(option))
            g_hash_table_add(secrets.given, strchr(option, '=') + 1);
    find_secrets(&secrets, searched_bytes);

    for (guint i = 0; i < bundle->entries->len; i++) {
        PgBundleEntry *entry = bundle->entries->pdata[i];
        /* A stand-in has nothing of its file but the name, so it stays. */
        if (entry->fate <= PG_FATE_PASSAGE && !entry->is_named && !S_ISDIR(entry->mode) &&
            !S_ISLNK(entry->mode) &&
            (g_hash_table_contains(secrets.paths, entry->path) ||
             g_hash_table_contains(secrets.inodes, entry)))
            entry->fate = PG_FATE_SECRET;
    }
}
