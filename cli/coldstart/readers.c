#include "cli/coldstart/readers.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/error.h"
#include "lib/base/procfs.h"

/* The kernel sets this flag of a process at its fork, and clears it at an exec. */
#define FORKED_WITHOUT_EXEC 0x40
#define KERNEL_NAME_BYTES 15
#define SPEAKER "pagein: "

gboolean cli_adopt_orphans(GError **error)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0 ||
           pg_fail(error, PG_ERROR_IO,
                   "cannot adopt the processes that a command leaves behind: %s",
                   g_strerror(errno));
}

static gboolean has_never_execed(pid_t pid)
{
    g_auto(GStrv) lines = pg_read_lines("/proc/%d/stat", pid);
    const char *fields = *lines ? strrchr(*lines, ')') : NULL;
    uint64_t numbers[6]; /* The flags are the sixth number after the name. */
    return fields && pg_parse_numbers(fields, 10, numbers, 6) == 6 &&
           numbers[5] & FORKED_WITHOUT_EXEC;
}

gboolean cli_is_reader(pid_t pid, GStrv command)
{
    g_autofree char *name = pg_procfs_kernel_name(pid);
    /* A link may have given pagein another name. */
    g_autofree char *alias = g_path_get_basename(command[0]);
    gboolean has_alias = !g_strcmp0(command[1], "prefetch") && !g_strcmp0(command[2], "run");
    return name &&
           (g_str_equal(name, "pagein") || g_str_equal(name, "pagein-prefetch") ||
            (has_alias && strncmp(name, alias, KERNEL_NAME_BYTES) == 0)) &&
           has_never_execed(pid);
}

GHashTable *cli_list_readers(GStrv command)
{
    GHashTable *readers = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    siginfo_t ended;
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0)
        pg_procfs_list_all(pids);
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        if (waitid(P_PID, pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            cli_is_reader(pid, command))
            g_hash_table_add(readers, GINT_TO_POINTER(pid));
    }
    return readers;
}

void cli_await_plan(const char *path)
{
    g_autofree char *pagein = pg_installed_path("bin/pagein");
    PgChildPlan plan = {(const char *[]){pagein, "prefetch", "run", path, NULL},
                        .fds = {PG_CHILD_NOTHING, PG_CHILD_NOTHING, PG_CHILD_NOTHING}};
    pg_child_run(&(PgChild){0}, &plan, NULL);
}

/* Returns the first message that begins with `start`, as a new string, or NULL if there is none. */
static char *find_message(GMappedFile *messages, const char *start)
{
    const char *text = g_mapped_file_get_contents(messages);
    size_t size_bytes = g_mapped_file_get_length(messages);
    const char *found = size_bytes ? memmem(text, size_bytes, start, strlen(start)) : NULL;
    const char *end = found ? memchr(found, '\n', text + size_bytes - found) : NULL;
    return end ? g_strndup(found + strlen(SPEAKER), end - found - strlen(SPEAKER)) : NULL;
}

gboolean cli_hear_readers(int messages_fd, GPtrArray *warnings, GError **error)
{
    static const char *const starts[] = {SPEAKER "the plan ", SPEAKER "only the first "};
    g_autoptr(GMappedFile) messages = g_mapped_file_new_from_fd(messages_fd, FALSE, error);
    if (!messages)
        return FALSE;
    g_autofree char *refusal = find_message(messages, SPEAKER "cannot use the plan ");
    if (refusal)
        return pg_fail(error, PG_ERROR_FORMAT, "%s", refusal);
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        g_autofree char *warning = find_message(messages, starts[i]);
        /* The room differs a little from run to run, so one warning of each kind is enough. */
        for (guint known = 0; warning && known < warnings->len; known++)
            if (g_str_has_prefix(warnings->pdata[known], starts[i] + strlen(SPEAKER)))
                g_clear_pointer(&warning, g_free);
        if (warning)
            g_ptr_array_add(warnings, g_steal_pointer(&warning));
    }
    return TRUE;
}
