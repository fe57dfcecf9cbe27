#include "formats/lines.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "stream/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef enum {
    BYTES,
    UTF16_LE,
    UTF16_BE
} Encoding;

struct PgLines {
    gzFile file; /* zlib passes a plain file through */
    uint64_t size_bytes;
    Encoding encoding;
    gboolean after_return;
    uint64_t number;
    GString *line;
};

static Encoding read_encoding(gzFile file)
{
    int first = gzgetc(file);
    int second = gzgetc(file);
    if (first == 0xff && second == 0xfe)
        return UTF16_LE;
    if (first == 0xfe && second == 0xff)
        return UTF16_BE;
    gzungetc(second, file);
    gzungetc(first, file);
    return BYTES;
}

PgLines *pg_lines_new(int fd)
{
    PgLines *lines = g_new0(PgLines, 1);
    struct stat status;
    lines->size_bytes = fstat(fd, &status) == 0 ? status.st_size : 0;
    lines->file = gzdopen(fd, "rb");
    if (!lines->file)
        g_error("out of memory");
    lines->encoding = read_encoding(lines->file);
    lines->line = g_string_new(NULL);
    return lines;
}

void pg_lines_free(PgLines *lines)
{
    gzclose(lines->file);
    g_string_free(lines->line, TRUE);
    g_free(lines);
}

/* A byte, or a unit of UTF-16; -1 at the end. */
static int next_unit(PgLines *lines)
{
    int first = gzgetc(lines->file);
    if (lines->encoding == BYTES || first < 0)
        return first;
    int second = gzgetc(lines->file);
    if (second < 0)
        return second;
    return lines->encoding == UTF16_LE ? second << 8 | first : first << 8 | second;
}

static void append_unit(PgLines *lines, int unit)
{
    if (lines->encoding == BYTES) {
        g_string_append_c(lines->line, unit);
        return;
    }
    if ((unit & 0xfc00) == 0xd800)
        unit = 0x10000 + ((unit & 0x3ff) << 10) + (next_unit(lines) & 0x3ff);
    g_string_append_unichar(lines->line, unit);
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
    int unit = next_unit(lines);
    if (unit == '\n' && lines->after_return)
        unit = next_unit(lines);
    for (; unit >= 0 && unit != '\n' && unit != '\r'; unit = next_unit(lines)) {
        if (lines->line->len >= PG_MAX_LINE_BYTES) {
            pg_fail(error, PG_ERROR_FORMAT, "it is longer than %u bytes", PG_MAX_LINE_BYTES);
            return NULL;
        }
        append_unit(lines, unit);
    }
    lines->after_return = unit == '\r';
    if (unit < 0 && (!check_end(lines, error) || lines->line->len == 0))
        return NULL;
    /* Files that were joined have one on later lines too. */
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
