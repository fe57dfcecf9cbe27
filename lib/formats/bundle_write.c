#include "formats/bundle_write.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/libarchive.h"
#include "stream/error.h"

#define BLOCK_BYTES (1 << 18)
#define SECOND_NS 1000000000

typedef struct {
    const PgBundle *bundle;
    PgArchive *archive;
    const char *name;
    PgBundleProgress progress;
    GHashTable *firsts; /* the first PgBundleEntry of each inode */
    char *block;
    guint done_count;
    uint64_t done_bytes;
} Writer;

void pg_archive_free(PgArchive *archive)
{
    pg_libarchive.write_close(archive); /* which freeing skips after a failure, and then leaks */
    pg_libarchive.write_free(archive);
}

gboolean pg_archive_check(PgArchive *archive, ssize_t result, const char *name, GError **error)
{
    if (result >= ARCHIVE_WARN)
        return TRUE;
    const char *text = pg_libarchive.error_string(archive);
    int cause = pg_libarchive.error_number(archive);
    return pg_fail(error, PG_ERROR_IO, "cannot write %s: %s%s%s", name, text ? text : "",
                   text && cause > 0 ? ": " : "", cause > 0 ? g_strerror(cause) : "");
}

static guint hash_inode(const void *entry)
{
    return g_int64_hash(&((const PgBundleEntry *)entry)->inode);
}

static gboolean is_same_inode(const void *one, const void *other)
{
    const PgBundleEntry *a = one, *b = other;
    return a->inode == b->inode && a->device == b->device;
}

static void advance(Writer *writer, guint count, uint64_t size_bytes)
{
    writer->done_count += count;
    writer->done_bytes += size_bytes;
    if (writer->progress.report)
        writer->progress.report(writer->done_count, writer->done_bytes, writer->progress.data);
}

static gboolean copy_content(Writer *writer, const PgBundleEntry *entry, int fd, GError **error)
{
    for (uint64_t left = entry->size_bytes; left > 0;) {
        ssize_t got = fd < 0 ? -1 : read(fd, writer->block, MIN(left, BLOCK_BYTES));
        if (got <= 0)
            return pg_fail(error, PG_ERROR_IO, "cannot pack %s: %s", entry->path,
                           got == 0 || errno == ESTALE ? "it has just changed; pack again"
                                                       : g_strerror(errno));
        /* Writing to a disk, libarchive calls a full one a warning. */
        ssize_t written = pg_libarchive.write_data(writer->archive, writer->block, got);
        if (!pg_archive_check(writer->archive, written == got ? 0 : ARCHIVE_FATAL, writer->name,
                              error))
            return FALSE;
        left -= got;
        advance(writer, 0, got);
    }
    return TRUE;
}

static gboolean write_entry(Writer *writer, const PgBundleEntry *entry, GError **error)
{
    gboolean is_file = entry->fate == PG_FATE_PACKED && S_ISREG(entry->mode);
    const PgBundleEntry *first = is_file ? g_hash_table_lookup(writer->firsts, entry) : NULL;
    if (is_file && !first)
        g_hash_table_add(writer->firsts, (void *)entry);

    struct archive_entry *header = pg_libarchive.entry_new();
    pg_libarchive.entry_copy_pathname(header, entry->path + 1);
    pg_libarchive.entry_set_mode(header, entry->mode);
    /* A part of a second would triple the room that a stand-in takes in an archive. */
    pg_libarchive.entry_set_mtime(
        header, (int64_t)entry->modified_ns / SECOND_NS,
        entry->fate == PG_FATE_NAME ? 0 : (int64_t)entry->modified_ns % SECOND_NS);
    pg_libarchive.entry_set_size(header, first ? 0 : (la_int64_t)entry->size_bytes);
    if (first)
        pg_libarchive.entry_copy_hardlink(header, first->path + 1);
    else if (S_ISLNK(entry->mode))
        pg_libarchive.entry_copy_symlink(header, entry->target);
    int result = pg_libarchive.write_header(writer->archive, header);
    pg_libarchive.entry_free(header);
    if (!pg_archive_check(writer->archive, result, writer->name, error))
        return FALSE;

    gboolean done = TRUE;
    if (!first && entry->size_bytes) {
        int fd = pg_bundle_open(writer->bundle, entry);
        done = copy_content(writer, entry, fd, error);
        if (fd >= 0)
            close(fd);
    }
    advance(writer, 1, first ? entry->size_bytes : 0);
    return done &&
           pg_archive_check(writer->archive, pg_libarchive.write_finish_entry(writer->archive),
                            writer->name, error);
}

gboolean pg_bundle_write_entries(const PgBundle *bundle, PgArchive *archive, const char *name,
                                 PgBundleProgress progress, GError **error)
{
    /* libarchive takes names to be in the locale's encoding, and keeps the bytes of those that
     * are not. The user's locale must not change the archive. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t users = uselocale(utf8);
    g_autoptr(GHashTable) firsts = g_hash_table_new(hash_inode, is_same_inode);
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    Writer writer = {bundle, archive, name, progress, firsts, block, 0, 0};
    gboolean done = TRUE;
    for (guint i = 0; done && i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        done = !pg_fate_is_held(entry->fate) || write_entry(&writer, entry, error);
    }
    done = done && pg_archive_check(archive, pg_libarchive.write_close(archive), name, error);
    uselocale(users);
    if (utf8)
        freelocale(utf8);
    return done;
}

static int add_filter(PgArchive *archive, const char *name)
{
    if (g_str_has_suffix(name, ".xz"))
        return pg_libarchive.write_add_filter_xz(archive);
    if (g_str_has_suffix(name, ".zst"))
        return pg_libarchive.write_add_filter_zstd(archive);
    if (!g_str_has_suffix(name, ".gz") && !g_str_has_suffix(name, ".tgz"))
        return ARCHIVE_OK;
    pg_libarchive.write_add_filter_gzip(archive);
    return pg_libarchive.write_set_filter_option(archive, "gzip", "timestamp", NULL);
}

gboolean pg_bundle_write_tar(const PgBundle *bundle, FILE *stream, const char *name,
                             PgBundleProgress progress, GError **error)
{
    if (!pg_libarchive_load(error))
        return FALSE;
    g_autoptr(PgArchive) archive = pg_libarchive.write_new();
    pg_libarchive.write_set_format_pax(archive);
    pg_libarchive.write_set_bytes_in_last_block(archive, 1);
    return pg_archive_check(archive, add_filter(archive, name), name, error) &&
           pg_archive_check(archive, pg_libarchive.write_open_FILE(archive, stream), name, error) &&
           pg_bundle_write_entries(bundle, archive, name, progress, error);
}

static gboolean write_here(const PgBundle *bundle, const char *name, PgBundleProgress progress,
                           GError **error)
{
    g_autoptr(PgArchive) archive = pg_libarchive.write_disk_new();
    pg_libarchive.write_disk_set_options(
        archive, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                     ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    return pg_bundle_write_entries(bundle, archive, name, progress, error);
}

gboolean pg_bundle_write_folder(const PgBundle *bundle, const char *folder,
                                PgBundleProgress progress, GError **error)
{
    if (!pg_libarchive_load(error))
        return FALSE;
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    if (names && g_dir_read_name(names))
        return pg_fail(error, PG_ERROR_IO, "cannot write %s: it is not empty; name a new folder",
                       folder);
    int home = open(".", O_PATH | O_CLOEXEC);
    gboolean done = home >= 0 && g_mkdir_with_parents(folder, 0777) == 0 && chdir(folder) == 0;
    if (!done)
        pg_fail(error, PG_ERROR_IO, "cannot write %s: %s", folder, g_strerror(errno));
    else
        done = write_here(bundle, folder, progress, error);
    if (home >= 0 && fchdir(home) != 0 && done)
        done =
            pg_fail(error, PG_ERROR_IO, "cannot come back from %s: %s", folder, g_strerror(errno));
    if (home >= 0)
        close(home);
    return done;
}
