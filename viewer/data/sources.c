#include "viewer/data/sources.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/net/address.h"

#define MAX_RECENTS 8
#define RECENTS_VERSION 1

static gboolean is_meant_as_file(const char *argument)
{
    return strcmp(argument, "-") == 0 || strchr(argument, '/') ||
           g_regex_match_simple("\\.(pagein|gz|txt)$|^pagein\\.[0-9]+$", argument, G_REGEX_RAW,
                                0) ||
           g_file_test(argument, G_FILE_TEST_EXISTS);
}

char *source_of_argument(const char *argument, GError **error)
{
    PgAddress address;
    uint64_t run;
    if (pg_is_url(argument))
        return pg_url_parse(argument, &address, &run, error) ? g_strdup(argument) : NULL;
    if (g_str_has_prefix(argument, "file://"))
        return g_filename_from_uri(argument, NULL, error);
    if (is_meant_as_file(argument))
        return g_strdup(argument);
    return pg_address_parse(argument, &address, error) ? pg_url_new(&address, 0) : NULL;
}

char *source_host(const char *source)
{
    PgAddress address;
    uint64_t run;
    return pg_is_url(source) && pg_url_parse(source, &address, &run, NULL) ? g_strdup(address.text)
                                                                           : NULL;
}

static char *recents_path(void)
{
    return g_build_filename(g_get_user_data_dir(), "pagein", "recent.ini", NULL);
}

static void recent_clear(void *data)
{
    Recent *recent = data;
    g_free(recent->source);
    g_free(recent->key_file);
}

/* A GKeyFile holds only UTF-8 and a path holds any bytes, so paths are escaped as in a URI. */
static char *get_bytes(GKeyFile *file, const char *group, const char *key)
{
    g_autofree char *escaped = g_key_file_get_string(file, group, key, NULL);
    return escaped ? g_uri_unescape_string(escaped, NULL) : NULL;
}

static void set_bytes(GKeyFile *file, const char *group, const char *key, const char *bytes)
{
    g_autofree char *escaped = bytes ? g_uri_escape_string(bytes, ":/[]", FALSE) : NULL;
    if (escaped)
        g_key_file_set_string(file, group, key, escaped);
}

GArray *recents_load(void)
{
    GArray *recents = g_array_new(FALSE, FALSE, sizeof(Recent));
    g_array_set_clear_func(recents, recent_clear);
    g_autofree char *path = recents_path();
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL))
        return recents;
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    for (GStrv group = groups; *group && recents->len < MAX_RECENTS; group++) {
        Recent recent = {get_bytes(file, *group, "source"), NULL};
        if (!recent.source)
            continue;
        recent.key_file = get_bytes(file, *group, "key-file");
        g_array_append_val(recents, recent);
    }
    return recents;
}

void recents_add(const char *source, const char *key_file)
{
    g_autofree char *host = source_host(source);
    if (!host && !g_file_test(source, G_FILE_TEST_IS_REGULAR))
        return;
    Recent newest = {host ? g_strconcat(PG_URL_SCHEME, host, "/last", NULL)
                          : g_canonicalize_filename(source, NULL),
                     host && key_file ? g_canonicalize_filename(key_file, NULL) : NULL};
    g_autoptr(GArray) recents = recents_load();
    g_array_prepend_val(recents, newest);

    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, "pagein", "version", RECENTS_VERSION);
    for (guint i = 0, count = 0; i < recents->len && count < MAX_RECENTS; i++) {
        const Recent *recent = &g_array_index(recents, Recent, i);
        if (i > 0 && strcmp(recent->source, newest.source) == 0)
            continue;
        g_autofree char *group = g_strdup_printf("recent %u", ++count);
        set_bytes(file, group, "source", recent->source);
        set_bytes(file, group, "key-file", recent->key_file);
    }
    g_autofree char *path = recents_path();
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
    g_mkdir_with_parents(folder, 0700);
    g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}
