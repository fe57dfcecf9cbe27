#include "lib/import/text/lines.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "lib/base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct PgLines {
    gzFile file; /* zlib passes a plain file through */
    uint64_t size_bytes;

    gboolean after_return;
    uint64_t number;
    GString *line;
};

PgLines *pg_lines_new(int fd)
{
    PgLines *lines = g_new0(PgLines, 1);
    struct stat status;
    lines->size_bytes = fstat(fd, &status) == 0 ? status.st_size : 0;
    lines->file = gzdopen(fd, "rb");
    if (!lines->file)
        g_error("out of memory");

    lines->line = g_string_new(NULL);
    return lines;
}

void pg_lines_free(PgLines *lines)
{
    gzclose(lines->file);
    g_string_free(lines->line, TRUE);
    g_free(lines);
}

static gboolean check_end(PgLines *lines, GError **error)
{
    int code;
    gzerror(lines->file, &code);
    if (code == Z_OK)
        return TRUE;
    if (code == Z_ERRNO)
        return pg_fail(error, PG_ERROR_IO, "%s", g_strerror(errno));
    return pg_fail(error, PG_ERROR_DAMAGED, "its gzip data is %s",
                   code == Z_BUF_ERROR ? "cut short" : "damaged");
}

GString *pg_lines_next(PgLines *lines, GError **error)
{
    g_string_truncate(lines->line, 0);
    lines->number++;
    int byte = gzgetc(lines->file);
    if (byte == '\n' && lines->after_return)
        byte = gzgetc(lines->file);
    for (; byte >= 0 && byte != '\n' && byte != '\r'; byte = gzgetc(lines->file)) {
        if (lines->line->len >= PG_MAX_LINE_BYTES) {
            pg_fail(error, PG_ERROR_FORMAT, "it is longer than %u bytes", PG_MAX_LINE_BYTES);
            return NULL;
        }
        g_string_append_c(lines->line, byte);
    }
    lines->after_return = byte == '\r';
    if (byte < 0 && (!check_end(lines, error) || lines->line->len == 0))
        return NULL;
    /* If several files were joined, a byte-order mark can begin a later line too. */
    if (strncmp(lines->line->str, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        g_string_erase(lines->line, 0, strlen(BYTE_ORDER_MARK));
    return lines->line;
}

uint64_t pg_lines_number(const PgLines *lines)
{
    return lines->number;
}

double pg_lines_progress(const PgLines *lines)
{
    double done = (double)gzoffset(lines->file);
    return lines->size_bytes ? CLAMP(done / (double)lines->size_bytes, 0, 1) : 0;
}
