#include <sys/stat.h>

#include "cli/doctor/doctor.h"
#include "lib/base/error.h"
#include "lib/net/connection.h"

#define KEYS "Keys"
#define COLLECTOR "Collector"

static void check_key(Doctor *doctor, const char *path)
{
    g_autoptr(GError) error = NULL;
    PgKey key;
    struct stat status;
    if (!pg_key_load(path, &key, &error)) {
        doctor_add(doctor, KEYS, DOCTOR_FAILED,
                   "copy it again from the collector's host, or make another with `pagein key add`",
                   "%s", error->message);
    } else if (stat(path, &status) == 0 && (status.st_mode & S_IROTH)) {
        g_autofree char *quoted = g_shell_quote(path);
        g_autofree char *fix = g_strconcat("chmod 600 ", quoted, NULL);
        doctor_add(doctor, KEYS, DOCTOR_WARNING, fix, "%s is not private to its owner", path);
    } else {
        doctor_add(doctor, KEYS, DOCTOR_OK, NULL, "%s may %s", path, pg_rights_name(key.rights));
    }
}

void doctor_check_keys(Doctor *doctor, const PgSourceOptions *connection)
{
    if (connection->key_file) {
        check_key(doctor, connection->key_file);
        return;
    }
    g_autofree char *folder = pg_key_folder();
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &error);
    if (!dir && !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
        doctor_add(doctor, KEYS, DOCTOR_FAILED,
                   "make it a folder that you can read, or set XDG_CONFIG_HOME", "%s",
                   error->message);
        return;
    }
    GList *paths = NULL;
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_suffix(name, ".key"))
            paths = g_list_insert_sorted(paths, g_build_filename(folder, name, NULL),
                                         (GCompareFunc)g_strcmp0);
    for (GList *path = paths; path; path = path->next)
        check_key(doctor, path->data);
    if (!paths && connection->insecure)
        doctor_add(doctor, KEYS, DOCTOR_OK, NULL, "--insecure needs none");
    else if (!paths)
        doctor_add(doctor, KEYS, DOCTOR_WARNING,
                   "copy a collector's send.key or read.key there; one that you start here "
                   "makes both",
                   "%s has no keys", folder);
    g_list_free_full(paths, g_free);
}

/* Returns NULL if the collector admits us with this right, or else a new error that says why. */
static GError *try_right(const PgAddress *address, PgRights right,
                         const PgSourceOptions *connection)
{
    GError *error = NULL;
    PgConnectionTarget target = pg_connection_target(address, right, connection);
    PgConnection *admitted = pg_connection_open(&target, &error);
    g_clear_pointer(&admitted, pg_connection_free);
    return error;
}

void doctor_check_collector(Doctor *doctor, const PgAddress *address, gboolean is_needed,
                            const PgSourceOptions *connection)
{
    DoctorStatus failure = is_needed ? DOCTOR_FAILED : DOCTOR_WARNING;
    PgKey key;
    if (connection->key_file && !pg_key_load(connection->key_file, &key, NULL)) {
        doctor_add(doctor, COLLECTOR, DOCTOR_WARNING, "name a key that can be read",
                   "%s was not tried, for want of the key", address->text);
        return;
    }
    g_autoptr(GError) to_send = try_right(address, PG_MAY_SEND, connection);
    if (g_error_matches(to_send, PG_ERROR, PG_ERROR_NETWORK)) {
        doctor_add(doctor, COLLECTOR, failure,
                   is_needed ? "check the name and port, and that pagein-collector runs there "
                               "with --listen 0.0.0.0:PORT"
                             : "start pagein-collector, or name one with --host; files need none",
                   "cannot reach %s: %s", address->text, to_send->message);
        return;
    }
    g_autoptr(GError) to_read = try_right(address, PG_MAY_READ, connection);
    if (to_send && to_read)
        doctor_add(doctor, COLLECTOR, failure,
                   "get a key from its host, where `pagein key add NAME --send --read` makes one",
                   "%s lets you neither send nor read: %s", address->text, to_send->message);
    else if (to_send || to_read)
        doctor_add(doctor, COLLECTOR, DOCTOR_WARNING, (to_send ? to_send : to_read)->message,
                   "%s lets you %s", address->text,
                   to_send ? "read, but not send" : "send, but not read");
    else
        doctor_add(doctor, COLLECTOR, DOCTOR_OK, NULL, "%s lets you send and read", address->text);
}
