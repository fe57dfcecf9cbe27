/* Reads /proc. Any process may be gone by now, so nothing here fails: it finds less. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* A mapping as the kernel describes it, in /proc or in a perf event. */
typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    uint32_t generation; /* of the inode; 0 if not known */
    uint32_t protection;
    gboolean shared;
    const char *name; /* a path, a name in brackets, or "" */

    /* Only smaps tells these. */
    uint64_t page_bytes;
    uint64_t resident_bytes;
    uint64_t huge_bytes;
    gboolean has_swap;
    gboolean from_pool;          /* Its pages come from the kernel's pool of huge pages. */
    gboolean refuses_huge_pages; /* MADV_NOHUGEPAGE does that, and from Linux 6.7 MAP_STACK too. */
    gboolean is_omitted_on_fork;
    gboolean is_wiped_on_fork;
} PgProcArea;

/* The lines of a file, as a new vector; empty if it cannot be read. */
GStrv pg_read_lines(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Reads up to `count` numbers, whatever stands between them, and returns how many there were. */
size_t pg_parse_numbers(const char *text, guint base, uint64_t *numbers, size_t count);

/* Splits words that each end in a zero byte. */
GStrv pg_split_words(const char *words, size_t size_bytes);

/* FALSE if /proc belongs to another pid namespace than ours: our pids then mean nothing in it. */
gboolean pg_procfs_is_ours(void);

/* How far our time namespace's monotonic clock is ahead of the first namespace's. */
int64_t pg_procfs_clock_offset_ns(void);

/*
 * The id under which /proc shows a process's memory and root. That is its pid, unless its main
 * thread has ended; then it is that of another thread.
 */
pid_t pg_procfs_living_thread(pid_t pid);

/* Returns a new array of PgProcArea, from "maps" or "smaps". If that is empty, errno tells why the
 * file could not be opened, or is 0, as for a kernel thread. */
GArray *pg_procfs_areas(pid_t pid, const char *file);

/* NULL if it is not known. */
GStrv pg_procfs_command(pid_t pid);
char *pg_procfs_cgroup(pid_t pid);
char *pg_procfs_kernel_name(pid_t pid); /* as in /proc/PID/comm, so at most 15 bytes */

/* A field of /proc/PID/status, such as "PPid:"; 0 if it is not known. */
uint64_t pg_procfs_status(pid_t pid, const char *field);

/* The pid that a process has in its own pid namespace. */
pid_t pg_procfs_inner_pid(pid_t pid);

/* Adds the pid_t of every process, or of those in a cgroup and the cgroups below it. */
void pg_procfs_list_all(GArray *pids);
void pg_procfs_list_cgroup(const char *folder, GArray *pids);
