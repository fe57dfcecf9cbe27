#include "lib/bundle/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/bundle/additions.h"

#define USERS "/etc/passwd"
#define GROUPS "/etc/group"
/* The kernel takes the id above this one to mean that an id is not to change. */
#define MAX_ID (G_MAXUINT32 - 1)

/* Only this host's own root may have accounts that are not in its files. */
static gboolean is_this_hosts(const PgBundle *bundle)
{
    return g_str_equal(bundle->root, "/");
}

/* Opens a file of the root, through the root's own links. Returns NULL if it cannot be opened. */
static FILE *open_in_root(const PgBundle *bundle, const char *path)
{
    g_autofree char *resolved = pg_bundle_resolve(bundle, path, TRUE);
    g_autofree char *real = g_build_filename(bundle->root, resolved, NULL);
    return g_file_test(real, G_FILE_TEST_IS_REGULAR) ? fopen(real, "re") : NULL;
}

/* Finds a user by its name, or if that is NULL by its id. The answer lasts until the next call. */
static const struct passwd *find_user(const PgBundle *bundle, const char *name, uint32_t uid)
{
    if (is_this_hosts(bundle))
        return name ? getpwnam(name) : getpwuid(uid);
    FILE *file = open_in_root(bundle, USERS);
    const struct passwd *user = NULL;
    while (file && (user = fgetpwent(file)) &&
           !(name ? g_str_equal(user->pw_name, name) : user->pw_uid == uid)) {
    }
    g_clear_pointer(&file, fclose);
    return user;
}

/* Finds a group by its name, or if that is NULL by its id. The answer lasts until the next call. */
static const struct group *find_group(const PgBundle *bundle, const char *name, uint32_t gid)
{
    if (is_this_hosts(bundle))
        return name ? getgrnam(name) : getgrgid(gid);
    FILE *file = open_in_root(bundle, GROUPS);
    const struct group *group = NULL;
    while (file && (group = fgetgrent(file)) &&
           !(name ? g_str_equal(group->gr_name, name) : group->gr_gid == gid)) {
    }
    g_clear_pointer(&file, fclose);
    return group;
}

static void find_other_groups(PgAccount *account, const PgBundle *bundle, const char *name)
{
    if (is_this_hosts(bundle)) {
        int count = PG_MAX_GROUPS;
        getgrouplist(name, account->gid, account->groups, &count);
        account->group_count = CLAMP(count, 0, PG_MAX_GROUPS);
        return;
    }
    FILE *file = open_in_root(bundle, GROUPS);
    for (const struct group *group;
         file && account->group_count < PG_MAX_GROUPS && (group = fgetgrent(file));)
        if (g_strv_contains((const char *const *)group->gr_mem, name))
            account->groups[account->group_count++] = group->gr_gid;
    g_clear_pointer(&file, fclose);
}

void pg_account_of_ids(PgAccount *account, const PgBundle *bundle, uint32_t uid, uint32_t gid)
{
    const struct passwd *user = uid ? find_user(bundle, NULL, uid) : NULL;
    *account = (PgAccount){.uid = uid, .gid = gid, .has_usual_group = user && user->pw_gid == gid};
    g_autofree char *name = account->has_usual_group ? g_strdup(user->pw_name) : NULL;
    if (name)
        find_other_groups(account, bundle, name);
}

gboolean pg_account_parse(PgAccount *account, const PgBundle *bundle, const char *text,
                          GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    if (!parts[0] || !*parts[0] || (parts[1] && !*parts[1]))
        return pg_fail(error, PG_ERROR_USAGE, "--user takes USER or USER:GROUP, not '%s'", text);
    guint64 uid = 0, gid = 0;
    gboolean is_number = g_ascii_string_to_unsigned(parts[0], 10, 0, MAX_ID, &uid, NULL);
    const struct passwd *user = find_user(bundle, is_number ? NULL : parts[0], uid);
    if (!user && !is_number)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--user: there is no user '%s'; name one from " USERS ", or give a number",
                       parts[0]);
    uid = user ? user->pw_uid : uid;
    if (!parts[1]) {
        pg_account_of_ids(account, bundle, uid, user ? user->pw_gid : 0);
        return TRUE;
    }
    is_number = g_ascii_string_to_unsigned(parts[1], 10, 0, MAX_ID, &gid, NULL);
    const struct group *group = is_number ? NULL : find_group(bundle, parts[1], 0);
    *account = (PgAccount){.uid = uid, .gid = group ? group->gr_gid : gid};
    return group || is_number ||
           pg_fail(error, PG_ERROR_USAGE,
                   "--user: there is no group '%s'; name one from " GROUPS ", or give a number",
                   parts[1]);
}

char *pg_account_home(const PgAccount *account, const PgBundle *bundle)
{
    const struct passwd *user = find_user(bundle, NULL, account->uid);
    return g_strdup(user && *user->pw_dir ? user->pw_dir : "/");
}

/* The text of /etc/passwd or /etc/group, as the bundle is to have it. */
typedef struct {
    char *path;
    GString *text;
    size_t packed_bytes;
    GHashTable *ids; /* the ids that have a line, or that have been looked up in vain */
} Table;

static void clear_table(Table *table)
{
    g_free(table->path);
    g_string_free(table->text, TRUE);
    g_hash_table_unref(table->ids);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, clear_table)

static Table read_table(const PgBundle *bundle, const char *path)
{
    Table table = {pg_bundle_resolve_inside(bundle, "/", path), g_string_new(NULL), 0,
                   g_hash_table_new(NULL, NULL)};
    const PgBundleEntry *entry = pg_bundle_find(bundle, table.path);
    g_autoptr(GBytes) bytes = entry ? pg_bundle_read(bundle, entry) : NULL;
    if (bytes)
        g_string_append_len(table.text, g_bytes_get_data(bytes, NULL),
                            (gssize)g_bytes_get_size(bytes));
    if (table.text->len && !g_str_has_suffix(table.text->str, "\n"))
        g_string_append_c(table.text, '\n');
    table.packed_bytes = table.text->len;
    g_auto(GStrv) lines = g_strsplit(table.text->str, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 4);
        guint64 id;
        if (g_strv_length(fields) == 4 &&
            g_ascii_string_to_unsigned(fields[2], 10, 0, MAX_ID, &id, NULL))
            g_hash_table_add(table.ids, GUINT_TO_POINTER(id));
    }
    return table;
}

static gboolean write_table(PgBundle *bundle, const Table *table, GError **error)
{
    const PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, table->path);
    g_autoptr(GBytes) bytes = g_bytes_new(table->text->str, table->text->len);
    return table->text->len == table->packed_bytes ||
           (entry && (entry->fate == PG_FATE_EXCLUDED || entry->fate == PG_FATE_SECRET)) ||
           pg_bundle_put(bundle, table->path, 0644, bytes, error);
}

static void add_user(Table *users, const PgBundle *bundle, uint32_t uid)
{
    const struct passwd *user =
        g_hash_table_add(users->ids, GUINT_TO_POINTER(uid)) ? find_user(bundle, NULL, uid) : NULL;
    if (user)
        g_string_append_printf(users->text, "%s:x:%u:%u::%s:%s\n", user->pw_name, uid, user->pw_gid,
                               user->pw_dir, user->pw_shell);
}

static void add_group(Table *groups, const PgBundle *bundle, uint32_t gid, const char *member)
{
    const struct group *group =
        g_hash_table_add(groups->ids, GUINT_TO_POINTER(gid)) ? find_group(bundle, NULL, gid) : NULL;
    if (group)
        g_string_append_printf(groups->text, "%s:x:%u:%s\n", group->gr_name, gid, member);
}

gboolean pg_bundle_add_accounts(PgBundle *bundle, const PgAccount *account, GError **error)
{
    g_auto(Table) users = read_table(bundle, USERS);
    g_auto(Table) groups = read_table(bundle, GROUPS);
    if (!users.packed_bytes && !account->uid)
        return TRUE;
    const struct passwd *user = find_user(bundle, NULL, account->uid);
    g_autofree char *name = g_strdup(user ? user->pw_name : "");
    add_user(&users, bundle, account->uid);
    add_group(&groups, bundle, account->gid, "");
    for (guint i = 0; i < account->group_count; i++)
        add_group(&groups, bundle, account->groups[i], name);
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        if (pg_fate_is_held(entry->fate)) {
            add_user(&users, bundle, entry->uid);
            add_group(&groups, bundle, entry->gid, "");
        }
    }
    return write_table(bundle, &users, error) &&
           ((!groups.packed_bytes && !account->uid) || write_table(bundle, &groups, error));
}
