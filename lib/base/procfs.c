#include "lib/base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

GStrv pg_read_lines(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return g_strsplit(text ? text : "", "\n", -1);
}

size_t pg_parse_numbers(const char *text, guint base, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        text += strcspn(text, base == 16 ? "0123456789abcdef" : "0123456789");
        if (!*text)
            return i;
        numbers[i] = g_ascii_strtoull(text, (char **)&text, base);
    }
    return count;
}

GStrv pg_split_words(const char *words, size_t size_bytes)
{
    GPtrArray *list = g_ptr_array_new();
    for (size_t at = 0; at < size_bytes; at += strnlen(words + at, size_bytes - at) + 1)
        g_ptr_array_add(list, g_strndup(words + at, strnlen(words + at, size_bytes - at)));
    g_ptr_array_add(list, NULL);
    return (GStrv)g_ptr_array_free(list, FALSE);
}

gboolean pg_procfs_is_ours(void)
{
    static int answer = -1;
    if (answer < 0) {
        /* NSpid has our pid in each namespace from that of /proc down to our own. */
        g_auto(GStrv) lines = pg_read_lines("/proc/self/status");
        uint64_t pids[2];
        answer = lines[0] != NULL;
        for (GStrv line = lines; *line; line++)
            if (g_str_has_prefix(*line, "NSpid:"))
                answer = pg_parse_numbers(*line, 10, pids, 2) == 1;
    }
    return answer;
}

gboolean pg_procfs_shows_all(void)
{
    const ino_t first_namespace_inode = 0xeffffffc;
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == first_namespace_inode;
}

int64_t pg_procfs_clock_offset_ns(void)
{
    /* The offsets are those of our children's namespace, which after unshare() is not ours. */
    g_autofree char *ours = g_file_read_link("/proc/self/ns/time", NULL);
    g_autofree char *theirs = g_file_read_link("/proc/self/ns/time_for_children", NULL);
    g_auto(GStrv) lines = pg_read_lines("/proc/self/timens_offsets");
    if (g_strcmp0(ours, theirs) != 0 || !lines[0])
        return 0;
    /* The line gives seconds and then nanoseconds, as in "monotonic  -5  0". */
    char *rest = lines[0] + strcspn(lines[0], " ");
    int64_t seconds = g_ascii_strtoll(rest, &rest, 10);
    return seconds * 1000000000 + g_ascii_strtoll(rest, NULL, 10);
}

static void add_pid(GArray *pids, const char *text)
{
    guint64 number;
    if (g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL))
        g_array_append_vals(pids, &(pid_t){(pid_t)number}, 1);
}

static void list_folder(const char *path, GArray *pids)
{
    g_autoptr(GDir) folder = pg_procfs_is_ours() ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        add_pid(pids, name);
}

static gboolean has_no_memory(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", tid);
    char first;
    return readlink(path, &first, 1) < 0 && errno == ENOENT;
}

pid_t pg_procfs_living_thread(pid_t pid)
{
    if (!has_no_memory(pid))
        return pid;
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pg_procfs_list_threads(pid, tids);
    for (guint i = 0; i < tids->len; i++)
        if (!has_no_memory(g_array_index(tids, pid_t, i)))
            return g_array_index(tids, pid_t, i);
    return pid;
}

static GStrv read_process_lines(pid_t pid, const char *file)
{
    return pg_procfs_is_ours() ? pg_read_lines("/proc/%d/%s", pid, file) : g_new0(char *, 1);
}

static void clear_area(void *area)
{
    g_free((char *)((PgProcArea *)area)->name);
}

/* Parses a line such as "7f00-7f10 r-xp 00028000 fe:00 1234   /lib/libc.so.6". */
static gboolean parse_area(const char *line, PgProcArea *area)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    uint64_t range[2], device[2];
    if (g_strv_length(fields) < 5 || strlen(fields[1]) != 4 ||
        pg_parse_numbers(fields[0], 16, range, 2) != 2 ||
        pg_parse_numbers(fields[3], 16, device, 2) != 2)
        return FALSE;
    g_autoptr(GString) name = g_string_new(fields[5] ? g_strchug(fields[5]) : "");
    g_string_replace(name, "\\012", "\n", 0);
    *area = (PgProcArea){
        .start = range[0],
        .end = range[1],
        .offset = g_ascii_strtoull(fields[2], NULL, 16),
        .device = makedev(device[0], device[1]),
        .inode = g_ascii_strtoull(fields[4], NULL, 10),
        .protection = (fields[1][0] == 'r' ? PROT_READ : 0) |
                      (fields[1][1] == 'w' ? PROT_WRITE : 0) |
                      (fields[1][2] == 'x' ? PROT_EXEC : 0),
        .shared = fields[1][3] == 's',
        .name = g_strdup(name->str),
    };
    return TRUE;
}

static void read_detail(const char *line, PgProcArea *area)
{
    uint64_t size_bytes = g_ascii_strtoull(line + strcspn(line, " "), NULL, 10) << 10;
    gboolean is_pool = strstr(line, "_Hugetlb:") != NULL;
    if (is_pool || g_str_has_prefix(line, "Rss:"))
        area->resident_bytes += size_bytes;
    if (is_pool || g_str_has_prefix(line, "AnonHugePages:") || strstr(line, "PmdMapped:"))
        area->huge_bytes += size_bytes;
    if (g_str_has_prefix(line, "KernelPageSize:"))
        area->page_bytes = size_bytes;
    if (g_str_has_prefix(line, "Swap:"))
        area->has_swap = size_bytes > 0;
    if (g_str_has_prefix(line, "VmFlags:")) {
        area->from_pool = strstr(line, " ht") != NULL;
        area->refuses_huge_pages = strstr(line, " nh") != NULL;
        area->is_omitted_on_fork = strstr(line, " dc") != NULL;
        area->is_wiped_on_fork = strstr(line, " wf") != NULL;
    }
}

/* The kernel lists a mapping again if it grows while the file is read. The later line holds. */
static void add_area(GArray *areas, const PgProcArea *area)
{
    while (areas->len && g_array_index(areas, PgProcArea, areas->len - 1).end > area->start)
        g_array_remove_index(areas, areas->len - 1);
    g_array_append_vals(areas, area, 1);
}

GArray *pg_procfs_areas(pid_t pid, const char *file)
{
    GArray *areas = g_array_new(FALSE, FALSE, sizeof(PgProcArea));
    g_array_set_clear_func(areas, clear_area);
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pg_procfs_living_thread(pid), file);
    FILE *stream = pg_procfs_is_ours() ? fopen(path, "re") : NULL;
    if (!stream) {
        errno = pg_procfs_is_ours() ? errno : ESRCH;
        return areas;
    }
    g_autofree char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stream) > 0) {
        line[strcspn(line, "\n")] = '\0';
        PgProcArea area;
        if (!g_ascii_isupper(*line) && parse_area(line, &area))
            add_area(areas, &area);
        else if (areas->len)
            read_detail(line, &g_array_index(areas, PgProcArea, areas->len - 1));
    }
    fclose(stream);
    errno = 0;
    return areas;
}

int pg_procfs_open_pagemap(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", pg_procfs_living_thread(pid));
    return open(path, O_RDONLY | O_CLOEXEC);
}

GStrv pg_procfs_command(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pg_procfs_living_thread(pid));
    g_autofree char *words = NULL;
    size_t size_bytes;
    if (!pg_procfs_is_ours() || !g_file_get_contents(path, &words, &size_bytes, NULL) ||
        size_bytes == 0)
        return NULL;
    return pg_split_words(words, size_bytes);
}

char *pg_procfs_cgroup(pid_t pid)
{
    g_auto(GStrv) lines = read_process_lines(pg_procfs_living_thread(pid), "cgroup");
    for (GStrv line = lines; *line; line++)
        if (g_str_has_prefix(*line, "0::"))
            return g_strdup(*line + strlen("0::"));
    return NULL;
}

char *pg_procfs_kernel_name(pid_t pid)
{
    g_auto(GStrv) lines = read_process_lines(pid, "comm");
    return g_strdup(lines[0]);
}

uint64_t pg_number_after(GStrv lines, const char *field)
{
    while (*lines && !g_str_has_prefix(*lines, field))
        lines++;
    uint64_t value = 0;
    if (*lines)
        pg_parse_numbers(*lines, 10, &value, 1);
    return value;
}

uint64_t pg_procfs_status(pid_t pid, const char *field)
{
    g_auto(GStrv) lines = read_process_lines(pid, "status");
    return pg_number_after(lines, field);
}

pid_t pg_procfs_inner_pid(pid_t pid)
{
    g_auto(GStrv) lines = read_process_lines(pid, "status");
    uint64_t inner = pid;
    for (GStrv line = lines; *line; line++)
        if (g_str_has_prefix(*line, "NSpid:\t"))
            pg_parse_numbers(strrchr(*line, '\t'), 10, &inner, 1);
    return (pid_t)inner;
}

void pg_procfs_list_all(GArray *pids)
{
    list_folder("/proc", pids);
}

void pg_procfs_list_threads(pid_t pid, GArray *tids)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    list_folder(path, tids);
}

void pg_procfs_list_descendants(const GArray *roots, GArray *pids)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    pg_procfs_list_all(all);
    g_autofree pid_t *parents = g_new(pid_t, all->len);
    for (guint i = 0; i < all->len; i++)
        parents[i] = (pid_t)pg_procfs_status(g_array_index(all, pid_t, i), "PPid:");
    for (guint i = 0; i < roots->len; i++)
        g_hash_table_add(found, GINT_TO_POINTER(g_array_index(roots, pid_t, i)));
    /* A child's pid may be lower than its parent's, so one pass may not find them all. */
    for (guint known_count = 0; known_count != g_hash_table_size(found);) {
        known_count = g_hash_table_size(found);
        for (guint i = 0; i < all->len; i++) {
            pid_t pid = g_array_index(all, pid_t, i);
            if (pid != getpid() && g_hash_table_contains(found, GINT_TO_POINTER(parents[i])) &&
                g_hash_table_add(found, GINT_TO_POINTER(pid)) &&
                !has_no_memory(pg_procfs_living_thread(pid)))
                g_array_append_val(pids, pid);
        }
    }
}

void pg_procfs_list_cgroup(const char *folder, GArray *pids)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    if (!entries)
        return;
    g_auto(GStrv) lines = pg_read_lines("%s/cgroup.procs", folder);
    for (GStrv line = lines; *line; line++)
        add_pid(pids, *line);
    for (const char *name; (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        pg_procfs_list_cgroup(path, pids);
    }
}
