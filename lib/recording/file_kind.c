#include "lib/recording/file_kind.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"

/* Readers take the lock for an instant, and a writer that was killed needs a moment to go. */
#define LOCK_PATIENCE_US G_TIME_SPAN_SECOND
#define LOCK_RETRY_US 5000

static const struct {
    const char *start;
    PgFileKind kind;
} SIGNATURES[] = {
    {PG_FILE_MAGIC, PG_FILE_RECORDING},    {"PERFILE2", PG_FILE_PERF_DATA},
    {"\177ELF", PG_FILE_PROGRAM},          {"#!", PG_FILE_PROGRAM},
    {"[pagein key", PG_FILE_KEY},          {"-----BEGIN ", PG_FILE_KEY},
    {"SQLite format 3", PG_FILE_DATABASE}, {"!<arch>\n", PG_FILE_PROGRAM},
};

static PgFileKind kind_by_content(const char *path)
{
    char start[32] = "";
    int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return PG_FILE_OTHER;
    ssize_t size_bytes = read(fd, start, sizeof start - 1);
    close(fd);
    for (size_t i = 0; size_bytes > 0 && i < G_N_ELEMENTS(SIGNATURES); i++)
        if (g_str_has_prefix(start, SIGNATURES[i].start))
            return SIGNATURES[i].kind;
    return PG_FILE_OTHER;
}

/* SQLite keeps a database's latest commits beside it, in files that are empty at times. */
PgFileKind pg_file_kind(const char *path)
{
    static const char *const endings[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *database = g_str_has_suffix(path, endings[i])
                                        ? g_strndup(path, strlen(path) - strlen(endings[i]))
                                        : NULL;
        if (database && kind_by_content(database) == PG_FILE_DATABASE)
            return PG_FILE_DATABASE;
    }
    return kind_by_content(path);
}

gboolean pg_file_check_replaceable(const char *path, PgFileKind kind, GError **error)
{
    static const char *const names[] = {
        [PG_FILE_RECORDING] = "a recording", [PG_FILE_PERF_DATA] = "a recording of perf's",
        [PG_FILE_PROGRAM] = "a program",     [PG_FILE_KEY] = "a key",
        [PG_FILE_DATABASE] = "a database",
    };
    PgFileKind found = pg_file_kind(path);
    return found == PG_FILE_OTHER || found == kind ||
           pg_fail(error, PG_ERROR_USAGE,
                   "writing %s would overwrite %s; name another file, or remove that one first",
                   path, names[found]);
}

gboolean pg_file_lock(int fd, const char *name, GError **error)
{
    gint64 deadline_us = g_get_monotonic_time() + LOCK_PATIENCE_US;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (g_get_monotonic_time() >= deadline_us)
            return pg_fail(error, PG_ERROR_IO,
                           "cannot write %s: another process is writing it; name another file",
                           name);
        g_usleep(LOCK_RETRY_US);
    }
    return TRUE;
}
