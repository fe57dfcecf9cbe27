#include "viewer/data/source_text.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/symbols/file.h"

#define MAX_LINES 200000
#define MAX_LINE_BYTES 1000
#define TAB_COLUMNS 8

static char *make_line(const char *start, const char *end)
{
    g_autoptr(GString) line = g_string_new(NULL);
    end -= end > start && end[-1] == '\r';
    for (; start < end && line->len < MAX_LINE_BYTES; start++) {
        if (*start == '\t')
            g_string_append_printf(line, "%*s", (int)(TAB_COLUMNS - line->len % TAB_COLUMNS), "");
        else
            g_string_append_c(line, *start);
    }
    return pg_printable(line->str);
}

static gboolean check_status(const struct stat *status, GError **error)
{
    if (!S_ISREG(status->st_mode))
        return pg_fail(error, PG_ERROR_FORMAT, "it is not a regular file");
    return status->st_size <= (off_t)SOURCE_TEXT_MAX_MIB << 20 ||
           pg_fail(error, PG_ERROR_LIMIT, "it is larger than %d MiB", SOURCE_TEXT_MAX_MIB);
}

/*
 * Merely opening a device or a pipe can have effects, so the path is first opened only as a place.
 * The file that was checked is then opened through that descriptor.
 */
static GFileInputStream *open_regular(const char *path, struct stat *status, GError **error)
{
    int place = open(path, O_PATH | O_CLOEXEC);
    GFileInputStream *stream = NULL;
    if (place < 0 || fstat(place, status) != 0) {
        pg_fail(error, PG_ERROR_IO, "%s", g_strerror(errno));
    } else if (check_status(status, error)) {
        g_autofree char *by_descriptor = g_strdup_printf("/proc/self/fd/%d", place);
        g_autoptr(GFile) file = g_vfs_get_file_for_path(g_vfs_get_local(), by_descriptor);
        if (!(stream = g_file_read(file, NULL, NULL)))
            pg_fail(error, PG_ERROR_IO, "this user may not open it");
    }
    if (place >= 0)
        close(place);
    return stream;
}

gboolean source_text_read(SourceText *text, const char *path, GError **error)
{
    struct stat status;
    g_autoptr(GFileInputStream) stream = open_regular(path, &status, error);
    if (!stream)
        return FALSE;
    /* No more is read than the file claims to have, which for a file of /proc is nothing. */
    g_autofree char *content = g_malloc0(status.st_size + 1);
    gsize size_bytes;
    if (!g_input_stream_read_all(G_INPUT_STREAM(stream), content, status.st_size, &size_bytes, NULL,
                                 error))
        return FALSE;
    if (size_bytes == 0 || strlen(content) < size_bytes)
        return pg_fail(error, PG_ERROR_FORMAT, size_bytes ? "it is not text" : "it is empty");

    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (const char *start = content, *end; start < content + size_bytes; start = end + 1) {
        if (lines->len == MAX_LINES)
            return pg_fail(error, PG_ERROR_LIMIT, "it has more than %d lines", MAX_LINES);
        end = memchr(start, '\n', content + size_bytes - start) ?: content + size_bytes;
        g_ptr_array_add(lines, make_line(start, end));
    }
    *text = (SourceText){g_steal_pointer(&lines), pg_timespec_ns(status.st_mtim)};
    return TRUE;
}
