#include "lib/net/keyring.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/net/key_text.h"

#define GROUP "pagein keyring"
#define ENTRY_PREFIX "key "
#define MAX_FILE_BYTES (64u << 20)
#define MAX_NAME_BYTES 255

struct PgKeyring {
    uint8_t pin[PG_KEY_BYTES];
    GPtrArray *entries;
    GHashTable *by_digest;
};

void pg_key_digest(const uint8_t *data, size_t size_bytes, uint8_t digest[PG_KEY_BYTES])
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    gsize digest_bytes = PG_KEY_BYTES;
    g_checksum_update(checksum, data, size_bytes);
    g_checksum_get_digest(checksum, digest, &digest_bytes);
}

char *pg_keyring_folder(const char *key_folder)
{
    g_autofree char *standard = pg_key_folder();
    return g_build_filename(key_folder ? key_folder : standard, "collector", NULL);
}

char *pg_keyring_path(const char *key_folder)
{
    g_autofree char *folder = pg_keyring_folder(key_folder);
    return g_build_filename(folder, "keyring", NULL);
}

int pg_keyring_lock(const char *key_folder, GError **error)
{
    g_autofree char *folder = pg_keyring_folder(key_folder);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        pg_fail(error, PG_ERROR_IO,
                "cannot open %s: %s; keys are managed where pagein-collector has run, under its "
                "account",
                folder, g_strerror(errno));
    else
        TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return fd;
}

static void entry_free(void *data)
{
    PgKeyringEntry *entry = data;
    g_free(entry->name);
    g_free(entry);
}

static guint digest_hash(const void *digest)
{
    guint hash;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

static gboolean digest_equal(const void *left, const void *right)
{
    return memcmp(left, right, PG_KEY_BYTES) == 0;
}

PgKeyring *pg_keyring_new(const uint8_t pin[PG_KEY_BYTES])
{
    PgKeyring *keyring = g_new0(PgKeyring, 1);
    memcpy(keyring->pin, pin, PG_KEY_BYTES);
    keyring->entries = g_ptr_array_new_with_free_func(entry_free);
    keyring->by_digest = g_hash_table_new(digest_hash, digest_equal);
    return keyring;
}

void pg_keyring_free(PgKeyring *keyring)
{
    g_hash_table_unref(keyring->by_digest);
    g_ptr_array_unref(keyring->entries);
    g_free(keyring);
}

static void insert(PgKeyring *keyring, const char *name, const PgKeyringEntry *fields)
{
    PgKeyringEntry *entry = g_memdup2(fields, sizeof *fields);
    entry->name = g_strdup(name);
    g_ptr_array_add(keyring->entries, entry);
    g_hash_table_replace(keyring->by_digest, entry->digest, entry);
}

static PgKeyring *parse(GKeyFile *file, GError **error)
{
    uint8_t pin[PG_KEY_BYTES];
    if (!pg_key_text_get_bytes(file, GROUP, "collector", pin, error))
        return NULL;
    g_autoptr(PgKeyring) keyring = pg_keyring_new(pin);
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    for (char **group = groups; *group; group++) {
        if (!g_str_has_prefix(*group, ENTRY_PREFIX))
            continue;
        PgKeyringEntry entry = {.rights = pg_key_text_get_rights(file, *group),
                                .created_s = g_key_file_get_int64(file, *group, "created", NULL)};
        if (!pg_key_text_get_bytes(file, *group, "digest", entry.digest, error)) {
            g_prefix_error(error, "[%s]: ", *group);
            return NULL;
        }
        insert(keyring, *group + strlen(ENTRY_PREFIX), &entry);
    }
    return g_steal_pointer(&keyring);
}

PgKeyring *pg_keyring_load(const char *key_folder, GError **error)
{
    g_autofree char *path = pg_keyring_path(key_folder);
    g_autoptr(GKeyFile) file = pg_key_text_load(path, GROUP, MAX_FILE_BYTES, error);
    PgKeyring *keyring = file ? parse(file, error) : NULL;
    if (!keyring)
        g_prefix_error(error, "cannot read %s: ", path);
    return keyring;
}

gboolean pg_keyring_save(const PgKeyring *keyring, const char *key_folder, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, GROUP, "version", PG_KEY_VERSION);
    pg_key_text_set_bytes(file, GROUP, "collector", keyring->pin);
    for (guint i = 0; i < keyring->entries->len; i++) {
        const PgKeyringEntry *entry = keyring->entries->pdata[i];
        g_autofree char *group = g_strconcat(ENTRY_PREFIX, entry->name, NULL);
        pg_key_text_set_rights(file, group, entry->rights);
        g_key_file_set_int64(file, group, "created", entry->created_s);
        pg_key_text_set_bytes(file, group, "digest", entry->digest);
    }
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
    g_autofree char *path = pg_keyring_path(key_folder);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_uid != geteuid())
        return pg_fail(error, PG_ERROR_IO,
                       "%s belongs to user %u, whose collector could not read a new one; run this "
                       "as that user",
                       path, status.st_uid);
    return g_file_set_contents_full(
        path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

const uint8_t *pg_keyring_pin(const PgKeyring *keyring)
{
    return keyring->pin;
}

const GPtrArray *pg_keyring_entries(const PgKeyring *keyring)
{
    return keyring->entries;
}

PgRights pg_keyring_rights(const PgKeyring *keyring, const uint8_t digest[PG_KEY_BYTES])
{
    const PgKeyringEntry *entry = g_hash_table_lookup(keyring->by_digest, digest);
    return entry ? entry->rights : 0;
}

static PgKeyringEntry *find(const PgKeyring *keyring, const char *name)
{
    for (guint i = 0; i < keyring->entries->len; i++) {
        PgKeyringEntry *entry = keyring->entries->pdata[i];
        if (strcmp(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

static gboolean is_name(const char *name)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_@");
    return length > 0 && length <= MAX_NAME_BYTES && !name[length];
}

gboolean pg_keyring_add(PgKeyring *keyring, const char *name, PgRights rights, const char *path,
                        GError **error)
{
    if (!is_name(name))
        return pg_fail(error, PG_ERROR_USAGE,
                       "'%s' cannot name a key; use letters, digits and any of . - _ @", name);
    if (find(keyring, name))
        return pg_fail(error, PG_ERROR_FAILED,
                       "there is a key named '%s' already; revoke it, or choose another name",
                       name);
    PgKey key = {.rights = rights};
    memcpy(key.pin, keyring->pin, PG_KEY_BYTES);
    if (getentropy(key.secret, sizeof key.secret) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot get random bytes: %s", g_strerror(errno));
    if (!pg_key_save(path, &key, error))
        return FALSE;
    PgKeyringEntry entry = {.rights = rights, .created_s = g_get_real_time() / G_USEC_PER_SEC};
    pg_key_digest(key.secret, sizeof key.secret, entry.digest);
    insert(keyring, name, &entry);
    return TRUE;
}

gboolean pg_keyring_revoke(PgKeyring *keyring, const char *name, GError **error)
{
    PgKeyringEntry *entry = find(keyring, name);
    if (!entry)
        return pg_fail(error, PG_ERROR_FAILED,
                       "there is no key named '%s'; `pagein key list` shows them", name);
    g_hash_table_remove(keyring->by_digest, entry->digest);
    g_ptr_array_remove(keyring->entries, entry);
    return TRUE;
}
