#include "lib/net/key_text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"

static GString *read_file(const char *path, size_t limit_bytes, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[4096];
    ssize_t got = -1;
    while (fd >= 0 && text->len <= limit_bytes &&
           (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0)
        g_string_append_len(text, chunk, got);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (got == 0)
        return g_steal_pointer(&text);
    if (got < 0)
        pg_fail(error, PG_ERROR_IO, "%s", g_strerror(cause));
    else
        pg_fail(error, PG_ERROR_FORMAT, "it is too long to be a pagein key file");
    return NULL;
}

/* Returns a new copy of the text without a byte order mark, comments, quotes or outer spaces. */
static char *plain_text(const GString *raw)
{
    const char *text = raw->str;
    if (g_str_has_prefix(text, "\xef\xbb\xbf"))
        text += 3;
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line; line++) {
        (*line)[strcspn(*line, "#;")] = '\0';
        g_strstrip(g_strdelimit(*line, "\"'", ' '));
    }
    return g_strjoinv("\n", lines);
}

GKeyFile *pg_key_text_load(const char *path, const char *group, size_t limit_bytes, GError **error)
{
    g_autoptr(GString) raw = read_file(path, limit_bytes, error);
    if (!raw)
        return NULL;
    g_autofree char *text = plain_text(raw);
    g_autoptr(GKeyFile) file = g_key_file_new();
    /* GLib's own message would quote the line, which may hold a secret. */
    gboolean parsed = g_key_file_load_from_data(file, text, -1, G_KEY_FILE_NONE, NULL);
    guint64 version = parsed ? g_key_file_get_uint64(file, group, "version", NULL) : 0;
    if (version == 0)
        pg_fail(error, PG_ERROR_FORMAT, "it is damaged, or is not a %s in UTF-8", group);
    else if (version > PG_KEY_VERSION)
        pg_fail(error, PG_ERROR_VERSION,
                "it has version %" G_GUINT64_FORMAT
                ", and this pagein reads up to %d; use a newer pagein",
                version, PG_KEY_VERSION);
    else
        return g_steal_pointer(&file);
    return NULL;
}

gboolean pg_key_text_get_bytes(GKeyFile *file, const char *group, const char *name,
                               uint8_t bytes[PG_KEY_BYTES], GError **error)
{
    g_autofree char *hex = g_key_file_get_value(file, group, name, NULL);
    if (!hex || strlen(hex) != 2 * PG_KEY_BYTES || hex[strspn(hex, "0123456789abcdefABCDEF")])
        return pg_fail(error, PG_ERROR_DAMAGED, "its `%s` is not %d hexadecimal digits", name,
                       2 * PG_KEY_BYTES);
    for (size_t i = 0; i < PG_KEY_BYTES; i++)
        bytes[i] = g_ascii_xdigit_value(hex[2 * i]) << 4 | g_ascii_xdigit_value(hex[2 * i + 1]);
    return TRUE;
}

void pg_key_text_set_bytes(GKeyFile *file, const char *group, const char *name,
                           const uint8_t bytes[PG_KEY_BYTES])
{
    char hex[2 * PG_KEY_BYTES + 1];
    for (size_t i = 0; i < PG_KEY_BYTES; i++)
        g_snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    g_key_file_set_value(file, group, name, hex);
}

PgRights pg_key_text_get_rights(GKeyFile *file, const char *group)
{
    return (g_key_file_get_boolean(file, group, "send", NULL) ? PG_MAY_SEND : 0) |
           (g_key_file_get_boolean(file, group, "read", NULL) ? PG_MAY_READ : 0);
}

void pg_key_text_set_rights(GKeyFile *file, const char *group, PgRights rights)
{
    g_key_file_set_boolean(file, group, "send", (rights & PG_MAY_SEND) != 0);
    g_key_file_set_boolean(file, group, "read", (rights & PG_MAY_READ) != 0);
}
