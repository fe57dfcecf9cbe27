#include "server/store/disk_writes.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

/* SQLite's own VFS takes less than 128 KiB in one write. */
#define JOINED_BYTES (124 << 10)

#define STRETCH_BYTES (512 << 10)

/* The system's VFS opens the log, and then some of the file's methods are replaced with ours. */
typedef struct {
    sqlite3_io_methods methods; /* This comes first, so that the file's `pMethods` leads here. */
    const sqlite3_io_methods *system;
    sqlite3_int64 offset; /* where the waiting bytes belong */
    int waiting_bytes;
    char waiting[JOINED_BYTES];
} Log;

static Log *log_of(sqlite3_file *file)
{
    return (Log *)file->pMethods;
}

static int flush(sqlite3_file *file)
{
    Log *log = log_of(file);
    int size_bytes = log->waiting_bytes;
    log->waiting_bytes = 0;
    return size_bytes ? log->system->xWrite(file, log->waiting, size_bytes, log->offset)
                      : SQLITE_OK;
}

static int log_write(sqlite3_file *file, const void *data, int size_bytes, sqlite3_int64 offset)
{
    Log *log = log_of(file);
    if (offset != log->offset + log->waiting_bytes ||
        size_bytes > JOINED_BYTES - log->waiting_bytes) {
        int status = flush(file);
        if (status != SQLITE_OK)
            return status;
        log->offset = offset;
    }
    if (size_bytes > JOINED_BYTES)
        return log->system->xWrite(file, data, size_bytes, offset);
    memcpy(log->waiting + log->waiting_bytes, data, size_bytes);
    log->waiting_bytes += size_bytes;
    return SQLITE_OK;
}

static int log_read(sqlite3_file *file, void *data, int size_bytes, sqlite3_int64 offset)
{
    return flush(file) ?: log_of(file)->system->xRead(file, data, size_bytes, offset);
}

static int log_sync(sqlite3_file *file, int flags)
{
    return flush(file) ?: log_of(file)->system->xSync(file, flags);
}

static int log_truncate(sqlite3_file *file, sqlite3_int64 size_bytes)
{
    return flush(file) ?: log_of(file)->system->xTruncate(file, size_bytes);
}

static int log_size(sqlite3_file *file, sqlite3_int64 *size_bytes)
{
    return flush(file) ?: log_of(file)->system->xFileSize(file, size_bytes);
}

/* Whatever still waits was never synced, and so belongs to no commit. */
static int log_close(sqlite3_file *file)
{
    g_autofree Log *log = log_of(file);
    file->pMethods = log->system;
    return log->system->xClose(file);
}

static int open_file(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *path, sqlite3_file *file,
                     int flags, int *granted_flags)
{
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    int status = system->xOpen(system, path, file, flags, granted_flags);
    if (status != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
        return status;
    Log *log = g_new0(Log, 1);
    log->system = file->pMethods;
    log->methods = *file->pMethods;
    log->methods.xWrite = log_write;
    log->methods.xRead = log_read;
    log->methods.xSync = log_sync;
    log->methods.xTruncate = log_truncate;
    log->methods.xFileSize = log_size;
    log->methods.xClose = log_close;
    file->pMethods = &log->methods;
    return SQLITE_OK;
}

/*
 * Writes as pwrite() does, and has the disk start on a stretch of the file if the write ends one.
 * That waits for no result, so a failure of the disk is still reported by the next sync.
 */
static ssize_t write_and_start_disk(int fd, const void *data, size_t size_bytes, off64_t offset)
{
    ssize_t written = pwrite64(fd, data, size_bytes, offset);
    off64_t stretch = offset - offset % STRETCH_BYTES;
    if (written > 0 && offset + written >= stretch + STRETCH_BYTES)
        sync_file_range(fd, stretch, STRETCH_BYTES, SYNC_FILE_RANGE_WRITE);
    return written;
}

static void *register_vfs(void *data)
{
    sqlite3_vfs *vfs = data;
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    /*
     * A VFS does not show its descriptors, and closing a second one would drop SQLite's locks. So
     * the system call is replaced. A build of SQLite that uses another call is only slower.
     */
    system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)write_and_start_disk);
    *vfs = *system;
    vfs->zName = "pagein";
    vfs->xOpen = open_file;
    sqlite3_vfs_register(vfs, FALSE);
    return vfs;
}

const char *disk_writes_vfs(void)
{
    static GOnce once = G_ONCE_INIT;
    static sqlite3_vfs storage;
    const sqlite3_vfs *vfs = g_once(&once, register_vfs, &storage);
    return vfs->zName;
}

void disk_writes_discard(sqlite3 *handle)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&file);
    if (file && file->pMethods && file->pMethods->xWrite == log_write)
        log_of(file)->waiting_bytes = 0;
}
