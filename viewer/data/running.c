#include "viewer/data/running.h"

#include <unistd.h>

#include "lib/base/compare.h"
#include "lib/base/printable.h"
#include "lib/base/procfs.h"

#define MAX_COMMAND_CHARACTERS 300

static void running_clear(void *running)
{
    g_free(((Running *)running)->command);
}

static int compare_sizes(const void *left, const void *right)
{
    return PG_COMPARE(((const Running *)right)->resident_bytes,
                      ((const Running *)left)->resident_bytes);
}

GArray *running_list(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(Running));
    g_array_set_clear_func(list, running_clear);
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pg_procfs_list_all(pids);
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        g_auto(GStrv) words = pid == getpid() ? NULL : pg_procfs_command(pid);
        if (!words || !*words)
            continue;
        g_autofree char *command = pg_printable_command((const char *const *)words);
        Running running = {
            pid, pg_procfs_status(pg_procfs_living_thread(pid), "VmRSS:") << 10,
            g_utf8_substring(command, 0, MIN(g_utf8_strlen(command, -1), MAX_COMMAND_CHARACTERS))};
        g_array_append_val(list, running);
    }
    g_array_sort(list, compare_sizes);
    return list;
}
