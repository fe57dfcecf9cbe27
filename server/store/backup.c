#include "server/store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/new_file.h"
#include "lib/net/key.h"
#include "server/store/database.h"
#include "server/store/folder.h"
#include "server/store/store.h"
#include "server/store/write_log.h"

#define CHUNK_BYTES (1u << 20)

/* What a signal must not leave behind: the draft, and the files that SQLite keeps beside it. */
static const char *const draft_suffixes[] = {"", "-journal", "-wal", "-shm"};
static char draft_paths[G_N_ELEMENTS(draft_suffixes)][PATH_MAX];

static void remove_draft(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(draft_paths); i++)
        unlink(draft_paths[i]);
}

static void on_signal(int number)
{
    remove_draft();
    signal(number, SIG_DFL);
    raise(number);
}

static gboolean open_draft(PgNewFile *file, const char *path, GError **error)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    if (!pg_new_file_open(file, path, error))
        return FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(draft_paths); i++)
        g_snprintf(draft_paths[i], PATH_MAX, "%s%s", file->draft, draft_suffixes[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (signal(signals[i], on_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    return atexit(remove_draft) == 0;
}

/* Opens a draft beside the store. The draft never gets the name that ends in ".copy". */
static gboolean open_scratch(PgNewFile *file, const char *store_path, GError **error)
{
    g_autofree char *path = g_strconcat(store_path, ".copy", NULL);
    return open_draft(file, path, error);
}

static gboolean pour(int from_fd, const char *name, PgNewFile *to, GError **error)
{
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    ssize_t size_bytes;
    while ((size_bytes = TEMP_FAILURE_RETRY(read(from_fd, chunk, CHUNK_BYTES))) > 0)
        if (!pg_new_file_write(to, chunk, size_bytes, error))
            return FALSE;
    return size_bytes == 0 ||
           pg_fail(error, PG_ERROR_IO, "cannot read %s: %s", name, g_strerror(errno));
}

typedef struct {
    uint64_t run_count;
    uint64_t highest_run;
} Contents;

/*
 * Fills in `contents` from the store at `path`, which messages call `name`. With `is_thorough`, the
 * whole store is first checked for damage.
 */
static gboolean examine(const char *path, const char *name, gboolean is_thorough,
                        Contents *contents, GError **error)
{
    g_autoptr(Database) database = database_open_to_copy(path, name, error);
    if (!database || (is_thorough && !database_check(database, error)))
        return FALSE;
    contents->run_count =
        database_run(database, database_query(database, "SELECT count(*) FROM runs", ""));
    contents->highest_run = store_highest_run(database);

    return TRUE;
}

static gboolean check_source(const char *data_folder, const char *store_path, GError **error)
{
    if (access(store_path, R_OK) != 0)
        return pg_fail(error, PG_ERROR_IO,
                       "cannot read %s: %s; give the collector's --data, and run this as its user",
                       store_path, g_strerror(errno));
    /*
     * A running collector's log does belong to its store, but may look foreign because it changes
     * while it is read.
     */
    if (write_log_is_foreign(store_path) && !folder_is_claimed(data_folder))
        return pg_fail(error, PG_ERROR_DAMAGED,
                       "%s was replaced after a crash, and still has the earlier store's log "
                       "beside it; start the collector once, which sets that aside",
                       store_path);
    return TRUE;
}

static gboolean send_to_stdout(const PgNewFile *file, GError **error)
{
    PgNewFile output = {.path = "the backup on standard output", .fd = STDOUT_FILENO};
    remove_draft();
    return pour(file->fd, file->draft, &output, error);
}

gboolean backup_make(const char *data_folder, const char *key_folder, const char *path,
                     GError **error)
{
    gboolean is_stream = g_str_equal(path, "-");
    if (is_stream && isatty(STDOUT_FILENO))
        return pg_fail(error, PG_ERROR_USAGE, "a backup is not text; redirect standard output");
    g_autofree char *store_path = folder_store_path(data_folder);
    g_auto(PgNewFile) file = {0};
    if (!check_source(data_folder, store_path, error) ||
        !(is_stream ? open_scratch(&file, store_path, error) : open_draft(&file, path, error)))
        return FALSE;
    /* SQLite would take a relative name that begins with "file:" for a URI. */
    g_autofree char *draft = realpath(file.draft, NULL) ?: g_strdup(file.draft);
    g_autoptr(Database) database = database_open_to_copy(store_path, store_path, error);
    Contents contents;
    if (!database || !database_copy(database, draft, error) ||
        !examine(draft, "the copy", FALSE, &contents, error) ||
        !(is_stream ? send_to_stdout(&file, error) : pg_new_file_commit(&file, error)))
        return FALSE;
    g_autofree char *usual_folder = pg_key_folder();
    pg_say("backed up %" PRIu64 " run%s; keep the folder of --keys (%s) too, since clients trust "
           "only the identity that lies there",
           contents.run_count, contents.run_count == 1 ? "" : "s",
           key_folder ? key_folder : usual_folder);
    return TRUE;
}

static gboolean fetch(const char *path, const char *name, PgNewFile *file, GError **error)
{
    if (g_str_equal(path, "-"))
        return pour(STDIN_FILENO, name, file, error);
    if (write_log_exists(path))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s is not whole without %s-wal; make a backup of both with "
                       "`pagein-collector --data FOLDER --backup FILE`, and restore that",
                       path, path);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pg_fail(error, PG_ERROR_IO, "cannot read %s: %s", path, g_strerror(errno));
    gboolean poured = pour(fd, name, file, error);
    close(fd);
    return poured;
}

gboolean backup_restore(const char *data_folder, const char *path, GError **error)
{
    const char *name = g_str_equal(path, "-") ? "standard input" : path;
    g_autoptr(Folder) folder = folder_claim(data_folder, error);
    g_autofree char *store_path = folder_store_path(data_folder);
    g_auto(PgNewFile) file = {0};
    Contents contents;
    if (!folder || !open_scratch(&file, store_path, error) || !fetch(path, name, &file, error) ||
        !examine(file.draft, name, TRUE, &contents, error))
        return FALSE;

    /* The earlier store may be missing or damaged, which is why backups are put back. */
    Contents earlier;
    if (examine(store_path, store_path, FALSE, &earlier, NULL))
        folder_raise_high_water(folder, earlier.highest_run);

    folder_raise_high_water(folder, contents.highest_run);

    folder_adopt(folder, file.fd);
    g_free(file.path);
    file.path = g_strdup(store_path);
    if (!folder_set_store_aside(folder, error) || !pg_new_file_commit(&file, error))
        return FALSE;
    pg_say("restored %" PRIu64 " run%s to %s; the next run gets the number %" PRIu64,
           contents.run_count, contents.run_count == 1 ? "" : "s", store_path,
           folder_high_water(folder) + 1);
    return TRUE;
}
