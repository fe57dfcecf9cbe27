#include "lib/net/key.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/new_file.h"
#include "lib/net/key_text.h"
#include "lib/recording/output.h"

#define GROUP "pagein key"
#define MAX_FILE_BYTES (1u << 16)

char *pg_key_folder(void)
{
    return g_build_filename(g_get_user_config_dir(), "pagein", NULL);
}

const char *pg_rights_name(PgRights rights)
{
    static const char *const names[] = {"do nothing", "send", "read", "send and read"};
    return names[rights & PG_MAY_REMOVE];
}

gboolean pg_key_load(const char *path, PgKey *key, GError **error)
{
    g_autoptr(GKeyFile) file = pg_key_text_load(path, GROUP, MAX_FILE_BYTES, error);
    if (!file || !pg_key_text_get_bytes(file, GROUP, "collector", key->pin, error) ||
        !pg_key_text_get_bytes(file, GROUP, "secret", key->secret, error)) {
        g_prefix_error(error, "cannot read the key %s: ", path);
        return FALSE;
    }
    key->rights = pg_key_text_get_rights(file, GROUP);
    return TRUE;
}

gboolean pg_key_save(const char *path, const PgKey *key, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, GROUP, "version", PG_KEY_VERSION);
    pg_key_text_set_rights(file, GROUP, key->rights);
    pg_key_text_set_bytes(file, GROUP, "collector", key->pin);
    pg_key_text_set_bytes(file, GROUP, "secret", key->secret);
    g_autofree char *data = g_key_file_to_data(file, NULL, NULL);
    g_autoptr(GString) text = g_string_new(data);
    if (pg_output_descriptor(path) >= 0)
        return pg_output_save(path, text, error);
    g_auto(PgNewFile) saved = {0};
    return pg_new_file_open(&saved, path, error) &&
           pg_new_file_write(&saved, text->str, text->len, error) &&
           pg_new_file_commit(&saved, error);
}

GArray *pg_key_find(const uint8_t pin[PG_KEY_BYTES], PgRights rights, GError **error)
{
    g_autofree char *folder = pg_key_folder();
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(PgKey));
    g_autoptr(GError) unreadable = NULL;
    PgRights found = 0;
    gboolean others = FALSE;
    for (const char *name; dir && keys->len < PG_MAX_SECRETS && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        PgKey key;
        if (!g_str_has_suffix(name, ".key") ||
            !pg_key_load(path, &key, unreadable ? NULL : &unreadable))
            continue;
        if (memcmp(key.pin, pin, PG_KEY_BYTES) != 0) {
            others = TRUE;
        } else if (key.rights & rights) {
            g_array_append_val(keys, key);
            found |= key.rights;
        }
    }
    if ((found & rights) == rights)
        return g_steal_pointer(&keys);

    if (unreadable)
        g_propagate_error(error, g_steal_pointer(&unreadable));
    else
        pg_fail(error, PG_ERROR_REFUSED, "%s has no key to %s%s; copy its %s there%s", folder,
                pg_rights_name(rights & ~found), others ? " that belongs to this collector" : "",
                (rights & ~found) == PG_MAY_SEND   ? "send.key"
                : (rights & ~found) == PG_MAY_READ ? "read.key"
                                                   : "send.key and read.key",
                others ? ", under a new name that ends in .key" : "");
    return NULL;
}
