/*
 * Reads /proc. Any process may have gone by the time that it is looked at, so these functions
 * report no errors. They return whatever they could find.
 */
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
    uint32_t generation; /* The inode's generation, or 0 if it is not known. */
    uint32_t protection;
    gboolean shared;
    const char *name; /* a path, a name in brackets, or "" */

    /* The remaining fields are filled in only from "smaps". */
    uint64_t page_bytes;
    uint64_t resident_bytes;
    uint64_t huge_bytes;
    gboolean has_swap;
    gboolean from_pool;          /* Its pages come from the kernel's pool of huge pages. */
    gboolean refuses_huge_pages; /* MADV_NOHUGEPAGE sets this, as does MAP_STACK from Linux 6.7. */
    gboolean is_omitted_on_fork;
    gboolean is_wiped_on_fork;
} PgProcArea;

/*
 * Returns the lines of the file whose path `format` gives, as a new vector. The vector is empty if
 * the file cannot be read.
 */
GStrv pg_read_lines(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Reads up to `count` numbers, whatever stands between them, and returns how many there were. */
size_t pg_parse_numbers(const char *text, guint base, uint64_t *numbers, size_t count);

/* Returns the decimal number in the first line that starts with `field`, or 0 if there is none. */
uint64_t pg_number_after(GStrv lines, const char *field);

/* Splits a buffer of words that each end in a zero byte, and returns them as a new vector. */
GStrv pg_split_words(const char *words, size_t size_bytes);

/* Returns FALSE if /proc belongs to another pid namespace, in which our pids mean nothing. */
gboolean pg_procfs_is_ours(void);

/* Returns whether this process is in the machine's first pid namespace, which has every process. */
gboolean pg_procfs_shows_all(void);

/* Returns how far our time namespace's monotonic clock is ahead of the initial namespace's. */
int64_t pg_procfs_clock_offset_ns(void);

/*
 * Returns the id under which /proc shows a process's memory and root. That is normally its pid. If
 * its main thread has ended, it is the id of another of its threads.
 */
pid_t pg_procfs_living_thread(pid_t pid);

/*
 * Returns a new array of PgProcArea, read from `file`, which is "maps" or "smaps". If the array is
 * empty, errno tells why the file could not be opened. errno is 0 if the file was itself empty, as
 * it is for a kernel thread.
 */
GArray *pg_procfs_areas(pid_t pid, const char *file);

/* Opens a process's pagemap. Returns a descriptor for the caller to close, or -1 with errno set. */
int pg_procfs_open_pagemap(pid_t pid);

/* Each of these two returns a new vector or string, or NULL if /proc does not have the answer. */
GStrv pg_procfs_command(pid_t pid);
char *pg_procfs_cgroup(pid_t pid);

/*
 * Returns the name in /proc/PID/comm, of at most 15 bytes, as a new string, or NULL if not known.
 */
char *pg_procfs_kernel_name(pid_t pid);

/* Returns the number in a field of /proc/PID/status, such as "PPid:", or 0 if it is not known. */
uint64_t pg_procfs_status(pid_t pid, const char *field);

/* Returns the pid that a process has in its own pid namespace, or `pid` if that is not known. */
pid_t pg_procfs_inner_pid(pid_t pid);

/* Appends the pid_t of every process to `pids`. */
void pg_procfs_list_all(GArray *pids);

/* Appends the pid_t of each of a process's threads to `tids`. */
void pg_procfs_list_threads(pid_t pid, GArray *tids);

/*
 * Appends the pid_t of every process that runs below any of the pid_t in `roots`. It leaves out the
 * roots, this process, zombies and the kernel's threads.
 */
void pg_procfs_list_descendants(const GArray *roots, GArray *pids);

/* Appends the pid_t of every process in the cgroup at `folder`, or in a cgroup below it. */
void pg_procfs_list_cgroup(const char *folder, GArray *pids);
