#include "agent/sender/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/producer/writer/text_line.h"

#define FLUSH_BYTES (1u << 16)
#define MAX_UNWRITTEN_BYTES (16u << 20)

struct TextFile {
    Run *run;
    char *path;
    int fd;
    GString *unwritten;
    int last_error;
    uint64_t line_count;
    uint64_t dropped_count;
    uint64_t first_touch_time_ns;
};

TextFile *text_file_new(Run *run, uint32_t pid, GError **error)
{
    g_autofree char *directory = g_get_current_dir();
    g_autofree char *name = g_strdup_printf("pagein.%u", pid);
    g_autofree char *path = g_build_filename(directory, name, NULL);
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0) {
        pg_fail(error, PG_ERROR_IO, "cannot write %s: %s; choose another place with --pagein-out",
                path, g_strerror(errno));
        return NULL;
    }
    TextFile *file = g_new0(TextFile, 1);
    file->run = run;
    file->path = g_steal_pointer(&path);
    file->fd = fd;
    file->unwritten = g_string_new(NULL);
    return file;
}

void text_file_add(TextFile *file, const PgItem *touch, uint32_t word_bits, const PgMapping *code)
{
    if (file->line_count == 0)
        file->first_touch_time_ns = touch->time_ns;
    PgTextLine line = {
        .header = &file->run->header,
        .index = file->line_count++,
        .word_bits = word_bits,
        .first_touch_time_ns = file->first_touch_time_ns,
        .touch = touch,
        .code = code,
        .binary = code && code->image ? pg_namer_binary(file->run->namer, code->image) : NULL,
    };
    if (file->unwritten->len < MAX_UNWRITTEN_BYTES)
        pg_text_line_append(file->unwritten, &line);
    else
        file->dropped_count++;
    if (file->unwritten->len >= FLUSH_BYTES && !file->last_error)
        text_file_flush(file);
}

void text_file_flush(TextFile *file)
{
    while (file->unwritten->len > 0) {
        ssize_t written = write(file->fd, file->unwritten->str, file->unwritten->len);
        file->last_error = written < 0 ? errno : 0;
        if (written < 0)
            return;
        g_string_erase(file->unwritten, 0, written);
    }
}

void text_file_close(TextFile *file)
{
    text_file_flush(file);
    for (size_t i = 0; i < file->unwritten->len; i++)
        file->dropped_count += file->unwritten->str[i] == '\n';
    if (file->dropped_count) {
        pg_say("%s lacks %" PRIu64 " of its %" PRIu64 " lines: %s", file->path, file->dropped_count,
               file->line_count, g_strerror(file->last_error ? file->last_error : ENOSPC));
        file->run->failed = TRUE;
    }
    close(file->fd);
    g_string_free(file->unwritten, TRUE);
    g_free(file->path);
    g_free(file);
}
