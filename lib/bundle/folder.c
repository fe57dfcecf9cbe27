#include "lib/bundle/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/bundle/attributes.h"
#include "lib/bundle/libarchive.h"

#define OPEN_FOLDERS 16
#define MAX_SAID_LOSSES 10

static gboolean fail(const PgBundleFolder *folder, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot write %s: %s", folder->name, g_strerror(errno));
}

/* Only signals with the default action are held, since an ignored one would become pending too. */
static void hold_signals(PgBundleFolder *folder)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ};
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
            !sigismember(&blocked, numbers[i]))
            sigaddset(&folder->held, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &folder->held, NULL);
}

/* Returns a new string: `path` if it exists, or else the nearest folder above it that does. */
static char *find_place(const char *path)
{
    struct stat status;
    g_autofree char *above = g_path_get_dirname(path);
    if (lstat(path, &status) == 0 || errno != ENOENT || g_str_equal(above, path))
        return g_strdup(path);
    return find_place(above);
}

gboolean pg_bundle_folder_open(PgBundleFolder *folder, const char *path, GError **error)
{
    sigemptyset(&folder->held);
    folder->name = g_strdup(path);
    for (size_t end = strlen(folder->name); end > 1 && folder->name[end - 1] == '/'; end--)
        folder->name[end - 1] = '\0';
    if (!pg_libarchive_load(error))
        return FALSE;
    g_autofree char *place = find_place(folder->name);
    folder->existed = g_str_equal(place, folder->name);
    g_autoptr(GDir) names = folder->existed ? g_dir_open(place, 0, NULL) : NULL;
    if (folder->existed && (!names || g_dir_read_name(names)))
        return pg_fail(error, PG_ERROR_IO, "cannot write %s: it is %s; name a new folder", path,
                       names ? "not empty" : "no folder that you can read");
    return TRUE;
}

/*
 * libarchive carries on where the file system or the user's rights refuse something, so this
 * function checks the written files and tells the user what they lack.
 */
static void say_losses(const PgBundle *bundle, const char *name)
{
    guint count = 0;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        uint32_t set_id = S_ISREG(entry->mode) ? entry->mode & (S_ISUID | S_ISGID) : 0;
        if (!pg_fate_is_held(entry->fate) || entry->fate == PG_FATE_NAME ||
            (!set_id && !entry->attributes && !entry->uid && !entry->gid))
            continue;
        g_autoptr(GString) lost = g_string_new(NULL);
        struct stat status;
        if (lstat(entry->path + 1, &status) != 0)
            continue;
        if (set_id & ~status.st_mode)
            pg_list_append(lost, "its set-id bit");
        if (entry->uid && entry->uid != status.st_uid)
            pg_list_append(lost, "its owner");
        else if (bundle->owners == PG_OWNERS_KEPT && entry->gid && entry->gid != status.st_gid)
            pg_list_append(lost, "its group");
        pg_attributes_find_lost(entry->attributes, entry->path + 1, lost);
        if (lost->len && ++count <= MAX_SAID_LOSSES)
            pg_say("in %s, %s lacks %s: this user or file system cannot give that; --tar and --oci "
                   "keep it",
                   name, entry->path, lost->str);
    }
    if (count > MAX_SAID_LOSSES)
        pg_say("and so for %u more", count - MAX_SAID_LOSSES);
}

static gboolean write_here(const PgBundleFolder *folder, const PgBundle *bundle,
                           PgBundleProgress progress, GError **error)
{
    g_autoptr(PgArchive) archive = pg_libarchive.write_disk_new();
    pg_libarchive.write_disk_set_options(
        archive, (geteuid() == 0 ? ARCHIVE_EXTRACT_OWNER : 0) | ARCHIVE_EXTRACT_PERM |
                     ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR | ARCHIVE_EXTRACT_ACL |
                     ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                     ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    PgBundleSink sink = {archive, folder->name, PG_HOLES_SKIPPED, &folder->held};
    if (!pg_bundle_write_entries(bundle, sink, progress, error))
        return FALSE;
    say_losses(bundle, folder->name);
    return TRUE;
}

gboolean pg_bundle_folder_write(PgBundleFolder *folder, const PgBundle *bundle,
                                PgBundleProgress progress, GError **error)
{
    hold_signals(folder);
    g_autofree char *place = find_place(folder->name);
    g_autofree char *draft = g_build_filename(place, "pagein-part-XXXXXX", NULL);
    if (!g_mkdtemp_full(draft, 0777))
        return fail(folder, error);
    folder->draft = g_steal_pointer(&draft);
    /*
     * Other users get folders of their own in the draft, and must not meddle while it is written.
     */
    struct stat usual;
    if (stat(folder->draft, &usual) != 0)
        return fail(folder, error);
    chmod(folder->draft, usual.st_mode & ~(S_IRWXG | S_IRWXO));
    int home = open(".", O_PATH | O_CLOEXEC);
    if (home < 0)
        return fail(folder, error);
    gboolean done = (chdir(folder->draft) == 0 || fail(folder, error)) &&
                    write_here(folder, bundle, progress, error);
    if (fchdir(home) != 0 && done)
        done = fail(folder, error);
    close(home);
    if (done)
        chmod(folder->draft, usual.st_mode);
    if (done && bundle->owners == PG_OWNERS_KEPT && !(usual.st_mode & S_IXOTH))
        pg_say("your umask closes %s to other users, so a server that drops root cannot run in it; "
               "chmod it to 755",
               folder->name);
    return done;
}

/* Moving a folder changes its entry "..", for which its owner needs the right to write to it. */
static gboolean move(const char *from, const char *to)
{
    struct stat status;
    gboolean is_closed =
        lstat(from, &status) == 0 && S_ISDIR(status.st_mode) && !(status.st_mode & S_IWUSR);
    return (!is_closed || chmod(from, status.st_mode | S_IWUSR) == 0) && rename(from, to) == 0 &&
           (!is_closed || chmod(to, status.st_mode) == 0);
}

/* A folder that already existed is kept, since it may be a mount point or a working directory. */
static gboolean move_contents_up(const PgBundleFolder *folder)
{
    g_autoptr(GDir) names = g_dir_open(folder->draft, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *from = g_build_filename(folder->draft, name, NULL);
        g_autofree char *to = g_build_filename(folder->name, name, NULL);
        if (!move(from, to))
            return FALSE;
    }
    return rmdir(folder->draft) == 0;
}

gboolean pg_bundle_folder_commit(PgBundleFolder *folder, GError **error)
{
    g_autofree char *above = g_path_get_dirname(folder->name);
    if (folder->existed
            ? !move_contents_up(folder)
            : g_mkdir_with_parents(above, 0777) != 0 || rename(folder->draft, folder->name) != 0)
        return fail(folder, error);
    g_clear_pointer(&folder->draft, g_free);
    return TRUE;
}

void pg_bundle_folder_clear(PgBundleFolder *folder)
{
    if (folder->draft)
        pg_folder_remove(folder->draft);
    g_free(folder->draft);
    g_free(folder->name);
    sigprocmask(SIG_UNBLOCK, &folder->held, NULL);
}

static int open_up(const char *path, const struct stat *status G_GNUC_UNUSED, int kind,
                   struct FTW *place G_GNUC_UNUSED)
{
    if (kind == FTW_D || kind == FTW_DNR)
        chmod(path, 0700);
    return 0;
}

static int remove_one(const char *path, const struct stat *status G_GNUC_UNUSED,
                      int kind G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

void pg_folder_remove(const char *path)
{
    nftw(path, open_up, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT);
    if (nftw(path, remove_one, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT | FTW_DEPTH) != 0)
        pg_say("cannot remove %s: %s", path, g_strerror(errno));
}
