#include "lib/import/perf/file.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdint.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define OLDER_ATTRIBUTE_BYTES 128
#define MAX_ENTRY_BYTES 4096
#define MAX_EVENTS_BYTES (1u << 20)

typedef struct {
    uint64_t offset;
    uint64_t size_bytes;
} Section;

typedef struct {
    uint64_t magic;
    uint64_t header_bytes;
    uint64_t entry_bytes; /* An event's entry has its attributes, then the Section of its ids. */
    Section events;
    Section data;
} Header;

/*
 * After `perf record --threads`, `path` is a folder, and the header is in its file "data". A file
 * that was written to a pipe has a shorter header, for which this returns FALSE.
 */
static gboolean read_header(const char *path, Header *header, uint64_t *size_bytes)
{
    g_autofree char *inner = g_build_filename(path, "data", NULL);
    int fd = open(g_file_test(path, G_FILE_TEST_IS_DIR) ? inner : path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FALSE;
    gboolean is_read = read(fd, header, sizeof *header) == sizeof *header;
    *size_bytes = lseek(fd, 0, SEEK_END);
    close(fd);
    return is_read && header->header_bytes >= sizeof *header;
}

gboolean pg_perf_file_is_cut(const char *path)
{
    Header header;
    uint64_t size_bytes;
    return read_header(path, &header, &size_bytes) &&
           header.data.offset + header.data.size_bytes > size_bytes;
}

static gboolean is_newer(const Header *header)
{
    return header->entry_bytes > OLDER_ATTRIBUTE_BYTES + sizeof(Section) &&
           header->entry_bytes <= MAX_ENTRY_BYTES && header->events.size_bytes <= MAX_EVENTS_BYTES;
}

gboolean pg_perf_file_is_newer(const char *path)
{
    Header header;
    uint64_t size_bytes;
    return read_header(path, &header, &size_bytes) && is_newer(&header);
}

/* Rewrites the list of events in its place, where the shorter entries leave some room unused. */
static gboolean shorten_events(int fd, Header header)
{
    static const uint8_t zeroes[MAX_ENTRY_BYTES];
    const uint32_t older_bytes = OLDER_ATTRIBUTE_BYTES;
    size_t dropped_bytes = header.entry_bytes - older_bytes - sizeof(Section);
    uint64_t count = header.events.size_bytes / header.entry_bytes;
    ssize_t kept_bytes = older_bytes + sizeof(Section);
    for (uint64_t i = 0; i < count; i++) {
        uint8_t entry[MAX_ENTRY_BYTES];
        if (pread(fd, entry, header.entry_bytes,
                  (off_t)(header.events.offset + i * header.entry_bytes)) !=
                (ssize_t)header.entry_bytes ||
            memcmp(entry + older_bytes, zeroes, dropped_bytes) != 0)
            return FALSE;
        /* The attributes begin with their type and their size. */
        memcpy(entry + sizeof(uint32_t), &older_bytes, sizeof older_bytes);
        memmove(entry + older_bytes, entry + older_bytes + dropped_bytes, sizeof(Section));
        if (pwrite(fd, entry, kept_bytes, (off_t)(header.events.offset + i * kept_bytes)) !=
            kept_bytes)
            return FALSE;
    }
    header.entry_bytes = kept_bytes;
    header.events.size_bytes = count * kept_bytes;
    return pwrite(fd, &header, sizeof header, 0) == sizeof header;
}

static gboolean copy_content(const char *path, int copy)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FALSE;
    ssize_t count;
    while ((count = sendfile(copy, fd, NULL, G_MAXINT)) > 0)
        continue;
    close(fd);
    return count == 0;
}

int pg_perf_file_copy_as_older(const char *path)
{
    Header header;
    uint64_t size_bytes;
    g_autofree char *name = NULL;
    int copy = read_header(path, &header, &size_bytes) && is_newer(&header)
                   ? g_file_open_tmp("pagein-perf-XXXXXX", &name, NULL)
                   : -1;
    if (copy < 0)
        return -1;
    g_unlink(name);
    struct stat status;
    /* The file's time tells which binaries have changed since it was recorded. */
    if (copy_content(path, copy) && shorten_events(copy, header) && stat(path, &status) == 0 &&
        futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) == 0)
        return copy;
    close(copy);
    return -1;
}
