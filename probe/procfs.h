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
    gboolean has_pages; /* resident or swapped */
    gboolean is_omitted_on_fork;
    gboolean is_wiped_on_fork;
} ProbeArea;

/* The lines of a file, as a new vector; empty if it cannot be read. */
GStrv probe_read_lines(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Reads up to `count` numbers, whatever stands between them, and returns how many there were. */
size_t probe_parse_numbers(const char *text, guint base, uint64_t *numbers, size_t count);

/* Splits words that each end in a zero byte. */
GStrv probe_split_words(const char *words, size_t size_bytes);

/* FALSE if /proc belongs to another pid namespace than ours: our pids then mean nothing in it. */
gboolean probe_procfs_is_ours(void);

/* How far our time namespace's monotonic clock is ahead of the first namespace's. */
int64_t probe_procfs_clock_offset_ns(void);

/*
 * The id under which /proc shows a process's memory and root. That is its pid, unless its main
 * thread has ended; then it is that of another thread.
 */
pid_t probe_procfs_living_thread(pid_t pid);

/* A new array of ProbeArea, from "maps" or "smaps". Empty for a kernel thread. */
GArray *probe_procfs_areas(pid_t pid, const char *file);

/* NULL if it is not known. */
GStrv probe_procfs_command(pid_t pid);
char *probe_procfs_cgroup(pid_t pid);
char *probe_procfs_kernel_name(pid_t pid); /* as in /proc/PID/comm, so at most 15 bytes */

/* A field of /proc/PID/status, such as "PPid:"; 0 if it is not known. */
uint64_t probe_procfs_status(pid_t pid, const char *field);

/* The pid that a process has in its own pid namespace. */
pid_t probe_procfs_inner_pid(pid_t pid);

/* Adds the pid_t of every process, or of those in a cgroup and the cgroups below it. */
void probe_procfs_list_all(GArray *pids);
void probe_procfs_list_cgroup(const char *folder, GArray *pids);
