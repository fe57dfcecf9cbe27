#include "lib/bundle/write.h"

#include <errno.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/ranges.h"
#include "lib/bundle/attributes.h"
#include "lib/bundle/libarchive.h"

#define BLOCK_BYTES (1 << 18)
#define SECOND_NS 1000000000
/* A file whose holes add up to less than this is written in full. */
#define LEAST_HOLE_BYTES (1 << 20)

/* Nothing is at this path, and nothing can be made there. */
#define NOWHERE "/proc/pagein/not-packed"
/* The unclosed parenthesis makes this text an error to the parser of any language. */
#define STAND_IN_TEXT "(pagein did not pack this file; add it with --include\n"

typedef struct {
    const PgBundle *bundle;
    PgBundleSink sink;
    PgBundleProgress progress;
    GHashTable *firsts; /* the first PgBundleEntry of each inode */
    char *block;
    guint done_count;
    uint64_t done_bytes;
} Writer;

void pg_archive_free(PgArchive *archive)
{
    /* After a failure, write_free() would skip the closing, and leak. */
    pg_libarchive.write_close(archive);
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

PgArchive *pg_archive_new_pax(void)
{
    PgArchive *archive = pg_libarchive.write_new();
    pg_libarchive.write_set_format_pax(archive);
    /* Other readers warn of libarchive's own spelling of extended attributes. */
    pg_libarchive.write_set_format_option(archive, "pax", "xattrheader", "SCHILY");
    pg_libarchive.write_set_bytes_in_last_block(archive, 1);
    return archive;
}

static gboolean check(const Writer *writer, ssize_t result, GError **error)
{
    return pg_archive_check(writer->sink.archive, result, writer->sink.name, error);
}

/* Counts and reports progress. It fails if a signal that stops the writer is pending. */
static gboolean advance(Writer *writer, guint count, uint64_t size_bytes, GError **error)
{
    writer->done_count += count;
    writer->done_bytes += size_bytes;
    if (writer->progress.report)
        writer->progress.report(writer->done_count, writer->done_bytes, writer->progress.data);
    sigset_t pending;
    if (!writer->sink.stops || sigpending(&pending) != 0)
        return TRUE;
    sigandset(&pending, &pending, writer->sink.stops);
    return sigisemptyset(&pending) || pg_fail(error, PG_ERROR_CANCELLED, "packing was interrupted");
}

static gboolean put(Writer *writer, const char *bytes, size_t size_bytes, uint64_t offset,
                    GError **error)
{
    PgArchive *archive = writer->sink.archive;
    /* When it writes to a disk, libarchive reports a full disk only as a warning. */
    gboolean is_written =
        writer->sink.holes == PG_HOLES_SKIPPED
            ? pg_libarchive.write_data_block(archive, bytes, size_bytes, (la_int64_t)offset) >= 0
            : pg_libarchive.write_data(archive, bytes, size_bytes) == (ssize_t)size_bytes;
    return check(writer, is_written ? ARCHIVE_OK : ARCHIVE_FATAL, error);
}

static gboolean fail_to_read(const PgBundleEntry *entry, int cause, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot pack %s: %s", entry->path,
                   cause == ESTALE ? "it has just changed; pack again" : g_strerror(cause));
}

/* Returns the parts of a file that are not holes. The caller must clear the ranges. */
static PgRanges find_data(const Writer *writer, const PgBundleEntry *entry, int fd)
{
    PgRanges data = {0};
    struct stat status;
    if (writer->sink.holes != PG_HOLES_FILLED && fstat(fd, &status) == 0 &&
        (uint64_t)status.st_blocks * 512 + LEAST_HOLE_BYTES <= entry->size_bytes) {
        off_t start, end = 0;
        while ((start = lseek(fd, end, SEEK_DATA)) >= 0 && (end = lseek(fd, start, SEEK_HOLE)) > 0)
            pg_ranges_add(&data, start, end - start);
        if (errno == ENXIO && (uint64_t)end <= entry->size_bytes)
            return data;
        pg_ranges_clear(&data);
    }
    pg_ranges_add(&data, 0, entry->size_bytes);
    return data;
}

/* A writer of archives must be given a hole's bytes too, though it drops them. */
static gboolean pass_hole(Writer *writer, uint64_t offset, uint64_t end, GError **error)
{
    if (offset < end)
        memset(writer->block, 0, BLOCK_BYTES);
    for (uint64_t at = offset; writer->sink.holes == PG_HOLES_LISTED && at < end; at += BLOCK_BYTES)
        if (!put(writer, writer->block, MIN(end - at, BLOCK_BYTES), at, error))
            return FALSE;
    return offset >= end || advance(writer, 0, end - offset, error);
}

static gboolean copy_content(Writer *writer, const PgBundleEntry *entry, int fd,
                             const PgRanges *data, GError **error)
{
    uint64_t offset = 0;
    for (const PgRange *part = data->all; part && part < data->all + data->count; part++) {
        if (!pass_hole(writer, offset, part->start, error))
            return FALSE;
        for (offset = part->start; offset < part->end;) {
            ssize_t got =
                pread(fd, writer->block, MIN(part->end - offset, BLOCK_BYTES), (off_t)offset);
            if (got <= 0)
                return fail_to_read(entry, got ? errno : ESTALE, error);
            if (!put(writer, writer->block, got, offset, error) || !advance(writer, 0, got, error))
                return FALSE;
            offset += got;
        }
    }
    struct stat status;
    if (fstat(fd, &status) != 0 || pg_timespec_ns(status.st_mtim) != entry->modified_ns)
        return fail_to_read(entry, ESTALE, error);
    return pass_hole(writer, offset, entry->size_bytes, error);
}

static struct archive_entry *new_header(const PgBundleEntry *entry, const char *path, uint32_t mode)
{
    struct archive_entry *header = pg_libarchive.entry_new();
    pg_libarchive.entry_copy_pathname(header, path + 1);
    pg_libarchive.entry_set_mode(header, mode);
    pg_libarchive.entry_set_uid(header, entry->uid);
    pg_libarchive.entry_set_gid(header, entry->gid);
    /* A part of a second would triple the room that a stand-in takes in an archive. */
    pg_libarchive.entry_set_mtime(
        header, (int64_t)entry->modified_ns / SECOND_NS,
        entry->fate == PG_FATE_NAME ? 0 : (int64_t)entry->modified_ns % SECOND_NS);
    pg_libarchive.entry_set_size(header, 0);
    pg_attributes_add_to_header(entry->attributes, header);
    return header;
}

/* Writes an entry's header, and frees it. */
static gboolean begin_entry(Writer *writer, struct archive_entry *header, GError **error)
{
    int result = pg_libarchive.write_header(writer->sink.archive, header);
    pg_libarchive.entry_free(header);
    return check(writer, result, error);
}

static gboolean write_file(Writer *writer, const PgBundleEntry *entry, GError **error)
{
    int fd = pg_bundle_open(writer->bundle, entry);
    if (fd < 0)
        return fail_to_read(entry, errno, error);
    struct archive_entry *header = new_header(entry, entry->path, entry->mode);
    pg_libarchive.entry_set_size(header, (la_int64_t)entry->size_bytes);
    PgRanges data = find_data(writer, entry, fd);
    if (pg_ranges_count_bytes(&data, entry->size_bytes) < entry->size_bytes) {
        for (size_t i = 0; i < data.count; i++)
            pg_libarchive.entry_sparse_add_entry(header, (la_int64_t)data.all[i].start,
                                                 (la_int64_t)(data.all[i].end - data.all[i].start));
        if (!data.count)
            pg_libarchive.entry_sparse_add_entry(header, (la_int64_t)entry->size_bytes, 0);
    }
    gboolean done =
        begin_entry(writer, header, error) && copy_content(writer, entry, fd, &data, error);
    pg_ranges_clear(&data);
    close(fd);
    return done;
}

static gboolean write_link_to_nowhere(Writer *writer, const PgBundleEntry *entry, const char *path,
                                      GError **error)
{
    struct archive_entry *header = new_header(entry, path, S_IFLNK | 0777);
    pg_libarchive.entry_copy_symlink(header, NOWHERE);
    return begin_entry(writer, header, error);
}

static gboolean write_bytes(Writer *writer, const PgBundleEntry *entry, uint32_t mode,
                            const char *bytes, size_t size_bytes, GError **error)
{
    struct archive_entry *header = new_header(entry, entry->path, mode);
    pg_libarchive.entry_set_size(header, (la_int64_t)size_bytes);
    writer->done_bytes += entry->size_bytes;
    return begin_entry(writer, header, error) &&
           (!size_bytes || put(writer, bytes, size_bytes, 0, error));
}

static gboolean write_stand_in(Writer *writer, const PgBundleEntry *entry, GError **error)
{
    if (entry->stand_in == PG_STAND_IN_LINK)
        return write_link_to_nowhere(writer, entry, entry->path, error);
    if (entry->stand_in == PG_STAND_IN_FOLDER) {
        g_autofree char *inner = g_build_filename(entry->path, strrchr(NOWHERE, '/'), NULL);
        return begin_entry(writer, new_header(entry, entry->path, S_IFDIR | 0755), error) &&
               write_link_to_nowhere(writer, entry, inner, error);
    }
    return write_bytes(writer, entry, S_IFREG, STAND_IN_TEXT, strlen(STAND_IN_TEXT), error);
}

static gboolean write_entry(Writer *writer, const PgBundleEntry *entry, GError **error)
{
    if (entry->stand_in)
        return write_stand_in(writer, entry, error);
    if (entry->content)
        return write_bytes(writer, entry, entry->mode, g_bytes_get_data(entry->content, NULL),
                           entry->size_bytes, error);
    const PgBundleEntry *first =
        S_ISREG(entry->mode) ? g_hash_table_lookup(writer->firsts, entry) : NULL;
    if (S_ISREG(entry->mode) && !first) {
        g_hash_table_add(writer->firsts, (void *)entry);
        return write_file(writer, entry, error);
    }
    struct archive_entry *header = new_header(entry, entry->path, entry->mode);
    if (first)
        pg_libarchive.entry_copy_hardlink(header, first->path + 1);
    else if (S_ISLNK(entry->mode))
        pg_libarchive.entry_copy_symlink(header, entry->target);
    writer->done_bytes += entry->size_bytes;
    return begin_entry(writer, header, error);
}

gboolean pg_bundle_write_entries(const PgBundle *bundle, PgBundleSink sink,
                                 PgBundleProgress progress, GError **error)
{
    /* libarchive takes names to be in the locale's encoding, and keeps the bytes of those that
     * are not. The user's locale must not change the archive. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t users = uselocale(utf8);
    g_autoptr(GHashTable) firsts = g_hash_table_new(pg_bundle_hash_inode, pg_bundle_is_same_inode);
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    Writer writer = {bundle, sink, progress, firsts, block, 0, 0};
    gboolean done = TRUE;
    const GPtrArray *entries = bundle->layout ?: bundle->entries;
    for (guint i = 0; done && i < entries->len; i++) {
        const PgBundleEntry *entry = entries->pdata[i];
        done = !pg_fate_is_held(entry->fate) ||
               (write_entry(&writer, entry, error) &&
                check(&writer, pg_libarchive.write_finish_entry(sink.archive), error) &&
                advance(&writer, 1, 0, error));
    }
    done = done && check(&writer, pg_libarchive.write_close(sink.archive), error);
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
    g_autoptr(PgArchive) archive = pg_archive_new_pax();
    return pg_archive_check(archive, add_filter(archive, name), name, error) &&
           pg_archive_check(archive, pg_libarchive.write_open_FILE(archive, stream), name, error) &&
           pg_bundle_write_entries(bundle, (PgBundleSink){archive, name, PG_HOLES_LISTED, NULL},
                                   progress, error);
}
