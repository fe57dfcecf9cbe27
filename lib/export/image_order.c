#include "lib/export/image_order.h"

#include <inttypes.h>
#include <string.h>

#include "lib/report/quote.h"

/* mksquashfs gives 0 to each file that is not listed, so only the priorities above that help. */
#define TOP_PRIORITY 32767

/*
 * mksquashfs reads lines, in which a backslash quotes any byte but a newline. It takes a last name
 * that is a single star for the whole folder, whether or not the star is quoted.
 */
static gboolean suits_squashfs(const char *path)
{
    return path[1] && !strchr(path, '\n') && !g_str_has_suffix(path + 1, "/*");
}

/*
 * Paths are relative, since mksquashfs would look an absolute one up outside the image's folder. It
 * knows a file by its inode, and a later line wins, so a file's other names must stay out.
 */
static size_t append_squashfs(GString *out, PgImageList *list)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    int count = 0;
    for (guint i = 0; i < list->files->len; i++) {
        const PgImageFile *file = list->files->pdata[i];
        if (!suits_squashfs(file->path)) {
            pg_image_list_note(list, PG_IMAGE_UNSPELLABLE, file->path);
            continue;
        }
        if (!g_hash_table_add(listed, (void *)(file->twin ?: file)))
            continue;
        for (const char *at = file->path + 1; *at; at++) {
            if (strchr(" \t\v\f\r\\#", *at))
                g_string_append_c(out, '\\');
            g_string_append_c(out, *at);
        }
        if (count >= TOP_PRIORITY)
            pg_image_list_note(list, PG_IMAGE_UNRANKED, file->path);
        g_string_append_printf(out, " %d\n", MAX(TOP_PRIORITY - count, 1));
        count++;
    }
    return count;
}

/* JSON has no spelling for other bytes that the tools would turn back into the same name. */
static gboolean check_utf8(PgImageList *list, const PgImageFile *file)
{
    gboolean is_valid = g_utf8_validate(file->path, -1, NULL);
    if (!is_valid)
        pg_image_list_note(list, PG_IMAGE_UNSPELLABLE, file->path);
    return is_valid;
}

static size_t append_estargz(GString *out, PgImageList *list)
{
    size_t count = 0;
    for (guint i = 0; i < list->files->len; i++) {
        const PgImageFile *file = list->files->pdata[i];
        if (!check_utf8(list, file))
            continue;
        pg_quote_json(g_string_append(out, "{\"path\":"), file->path);
        g_string_append(out, "}\n");
        count++;
    }
    return count;
}

/* nydus copies a file's chunks again for each entry that names it, so one entry has all ranges. */
static size_t append_nydus(GString *out, PgImageList *list)
{
    size_t count = 0;
    g_string_append(out, "{\"version\":\"v1\",\"files\":[");
    for (guint i = 0; i < list->files->len; i++) {
        const PgImageFile *file = list->files->pdata[i];
        if ((!file->is_whole && !file->ranges.count) || !check_utf8(list, file))
            continue;
        pg_quote_json(g_string_append(out, count++ ? ",\n{\"path\":" : "\n{\"path\":"), file->path);
        for (size_t r = 0; !file->is_whole && r < file->ranges.count; r++) {
            PgRange range = file->ranges.all[r];
            g_string_append_printf(out, "%s[%" PRIu64 ",%" PRIu64 "]", r ? "," : ",\"ranges\":[",
                                   range.start, range.end - range.start);
        }
        g_string_append(out, file->is_whole ? "}" : "]}");
    }
    g_string_append(out, "\n]}\n");
    return count;
}

const PgImageFormat pg_squashfs_format = {"squashfs", FALSE, "a newline, or the name *",
                                          append_squashfs};
const PgImageFormat pg_estargz_format = {"estargz", FALSE, "bytes that are not UTF-8",
                                         append_estargz};
const PgImageFormat pg_nydus_format = {"nydus", TRUE, "bytes that are not UTF-8", append_nydus};
