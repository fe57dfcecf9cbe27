#include "probe/track/processes.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/heap/heaps.h"
#include "probe/stacks/unwinder.h"
#include "probe/track/mappings.h"
#include "probe/track/mark_switches.h"
#include "probe/track/tidying.h"
#include "probe/track/title.h"

#define LIGHT_STACK_BYTES (2u << 20)
#define LIGHT_SYMBOL_BYTES (8u << 20)

static void free_process(void *data)
{
    ProbeProcess *process = data;
    g_clear_pointer(&process->loose_code, pg_loose_code_free);
    probe_heap_free(process->heap);
    probe_fork_rules_clear(&process->fork_rules);
    pg_address_space_free(process->mappings);
    g_strfreev(process->command);
    g_free(process->kernel_name);
    g_free(process->name);
    g_free(process->seen_arguments);
    g_free(process->cgroup);
    pg_threads_free(process->threads);
    g_clear_pointer(&process->mark_switches, g_array_unref);
    g_clear_pointer(&process->areas, g_array_unref);
    g_free(process);
}

ProbeProcesses *probe_processes_new(PgProducer *producer, gboolean read_binaries, gboolean is_light)
{
    ProbeProcesses *processes = g_new0(ProbeProcesses, 1);
    probe_output_init(&processes->output, producer);
    processes->files = probe_files_new(&processes->output, read_binaries);
    processes->stacks = pg_stack_ids_new(&processes->output.notes);
    processes->is_light = is_light;
    if (is_light) {
        pg_stack_ids_limit(processes->stacks, LIGHT_STACK_BYTES);
        pg_namer_limit_symbols(probe_files_namer(processes->files), LIGHT_SYMBOL_BYTES);
    }
    processes->by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    return processes;
}

void probe_processes_free(ProbeProcesses *processes)
{
    g_clear_pointer(&processes->file_notes, pg_file_notes_free);
    g_hash_table_unref(processes->by_pid);
    pg_stack_ids_free(processes->stacks);
    probe_files_free(processes->files);
    probe_output_clear(&processes->output);
    g_free(processes);
}

void probe_processes_tick(ProbeProcesses *processes)
{
    if (processes->file_notes)
        pg_file_notes_tick(processes->file_notes);
    if (processes->unwinder)
        probe_unwinder_tick(processes->unwinder);
    pg_producer_tick(processes->output.producer);
}

ProbeProcess *probe_processes_find(ProbeProcesses *processes, pid_t pid)
{
    if (!processes->latest || processes->latest->pid != pid)
        processes->latest = g_hash_table_lookup(processes->by_pid, GINT_TO_POINTER(pid));
    return processes->latest;
}

/*
 * Sends a ProcessStart note. The caller fills in only those parts of `start` that `process` lacks.
 */
static void announce(ProbeProcesses *processes, const ProbeProcess *process, PgProcessStart start)
{
    start.pid = process->pid;
    start.parent_pid = process->parent_pid;
    start.command = (const char *const *)process->command;
    start.name = process->name;
    start.cgroup = process->cgroup;
    start.word_bits = process->word_bits;
    pg_write_start(&processes->output.notes, process->space, &start);
}

static void announce_end(ProbeProcesses *processes, ProbeProcess *process, Pagein__Ending ending,
                         uint32_t status)
{
    probe_heap_end(processes, process, ending == PAGEIN__ENDING__ENDING_SIGNAL);
    if (processes->file_notes)
        pg_file_notes_end_space(processes->file_notes, process->space);
    pg_write_end(&processes->output.notes, process->space, ending, status, 0);
}

/* Takes `command` and `cgroup`, and replaces whatever process had the pid. */
static ProbeProcess *add(ProbeProcesses *processes, pid_t pid, pid_t parent_pid, GStrv command,
                         char *cgroup)
{
    ProbeProcess *process = g_new0(ProbeProcess, 1);
    process->pid = pid;
    process->parent_pid = parent_pid;
    process->space = ++processes->last_space;
    process->command = command ? command : g_new0(char *, 1);
    process->cgroup = cgroup;
    process->thread_count = 1;
    process->threads = pg_threads_new(&processes->output.notes, process->space);
    process->mappings = pg_address_space_new(FALSE);
    g_hash_table_insert(processes->by_pid, GINT_TO_POINTER(pid), process);
    return processes->latest = process;
}

static void adopt_threads(ProbeProcess *process)
{
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pg_procfs_list_threads(process->pid, tids);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        g_autofree char *name = pg_procfs_kernel_name(tid);
        if (name && !pg_threads_is_mark(name))
            pg_threads_rename(process->threads, tid, name);
    }
}

ProbeProcess *probe_processes_adopt(ProbeProcesses *processes, pid_t pid)
{
    ProbeProcess *process = probe_processes_find(processes, pid);
    if (process || !pid || pid == processes->awaited_pid)
        return process;

    g_autoptr(GArray) areas = pg_procfs_areas(pid, "maps");
    pid_t parent_pid = (pid_t)pg_procfs_status(pid, "PPid:");
    const ProbeProcess *parent = probe_processes_find(processes, parent_pid);
    PgProcessStart start = {.parent_space = parent ? parent->space : 0};
    process = add(processes, pid, parent_pid, pg_procfs_command(pid), pg_procfs_cgroup(pid));
    process->kernel_name = pg_procfs_kernel_name(pid);
    process->seen_arguments = probe_title_digest(process->command);
    process->name = probe_title_tidy(process->command, process->kernel_name);
    process->layout.program_is_mapped = TRUE;
    process->joined_ns = processes->output.time_ns;
    if (areas->len)
        process->word_bits = g_array_index(areas, PgProcArea, areas->len - 1).start >> 32 ? 64 : 32;
    announce(processes, process, start);
    adopt_threads(process);
    probe_heap_begin(processes, process);
    process->is_being_adopted = TRUE;
    for (guint i = 0; i < areas->len; i++)
        if (!processes->is_light || g_array_index(areas, PgProcArea, i).protection & PROT_EXEC)
            probe_mappings_describe(processes, process, &g_array_index(areas, PgProcArea, i));
    process->is_being_adopted = FALSE;
    probe_tidying_trim_binaries(processes);
    return process;
}

ProbeProcess *probe_processes_fork(ProbeProcesses *processes, pid_t pid, const ProbeProcess *parent,
                                   const char *cgroup, gboolean inherits_pages)
{
    ProbeProcess *stale = probe_processes_find(processes, pid);
    if (stale)
        probe_processes_end(processes, stale, -1);
    ProbeProcess *child = add(processes, pid, parent->pid, g_strdupv(parent->command),
                              g_strdup(cgroup ? cgroup : parent->cgroup));
    child->kernel_name = g_strdup(parent->kernel_name);
    child->name = g_strdup(parent->name);
    child->seen_arguments = g_strdup(parent->seen_arguments);
    child->start_wall_ns = pg_clock_wall_ns(processes->output.time_ns);
    child->word_bits = parent->word_bits;
    child->layout = parent->layout;
    child->layout.program_is_mapped = TRUE;
    pg_address_space_copy(child->mappings, 0, parent->mappings, 0, UINT64_MAX);

    announce(processes, child,
             (PgProcessStart){.parent_space = parent->space,
                              .origin = PAGEIN__ORIGIN__ORIGIN_FORK,
                              .inherits = TRUE,
                              .inherits_pages = inherits_pages});
    probe_heap_inherit(processes, child, parent, inherits_pages);
    if (inherits_pages)
        probe_mappings_apply_fork_rules(processes, child, parent);
    probe_mark_switches_inherit(child, parent);
    return child;
}

ProbeProcess *probe_processes_exec(ProbeProcesses *processes, pid_t pid, GStrv command)
{
    if (pid == processes->awaited_pid) {
        g_strfreev(command);
        command = g_strdupv((GStrv)processes->awaited_command);
        processes->awaited_pid = 0;
    }
    PgProcessStart start = {0};
    ProbeProcess *old = probe_processes_find(processes, pid);
    if (old) {
        announce_end(processes, old, PAGEIN__ENDING__ENDING_EXEC, 0);
        start.parent_space = old->space;
        start.origin = PAGEIN__ORIGIN__ORIGIN_EXEC;
    }
    uint64_t joined_ns = old ? old->joined_ns : processes->output.time_ns;
    ProbeProcess *process =
        add(processes, pid, old ? old->parent_pid : (pid_t)pg_procfs_status(pid, "PPid:"), command,
            old ? g_strdup(old->cgroup) : pg_procfs_cgroup(pid));
    process->is_in_exec = process->size.has_start = TRUE;
    process->joined_ns = joined_ns;
    probe_heap_begin(processes, process);
    process->start_wall_ns = pg_clock_wall_ns(processes->output.time_ns);
    announce(processes, process, start);
    return process;
}

void probe_processes_update(ProbeProcesses *processes, ProbeProcess *process, GStrv command,
                            const char *cgroup)
{
    if (command) {
        g_strfreev(process->command);
        process->command = command;
        g_free(process->name);
        process->name = probe_title_tidy(command, process->kernel_name);
    }
    if (cgroup) {
        g_free(process->cgroup);
        process->cgroup = g_strdup(cgroup);
    }
    announce(processes, process, (PgProcessStart){0});
}

void probe_processes_see_arguments(ProbeProcesses *processes, ProbeProcess *process, GStrv words)
{
    g_autofree char *before = process->seen_arguments;
    process->seen_arguments = probe_title_digest(words);
    if (!before || !*process->seen_arguments || g_str_equal(before, process->seen_arguments)) {
        g_strfreev(words);
        return;
    }
    /* The program keeps its name, whatever its title looks like. */
    g_autofree char *tidy_name = probe_title_tidy(words, process->kernel_name);
    if (!process->name)
        process->name =
            g_steal_pointer(&tidy_name) ?: g_path_get_basename(process->command[0] ?: "?");
    g_strfreev(process->command);
    process->command = g_new0(char *, 2);
    process->command[0] = g_strdup(process->seen_arguments);
    g_strfreev(words);
    announce(processes, process, (PgProcessStart){0});
}

void probe_processes_read_title(ProbeProcesses *processes, ProbeProcess *process)
{
    /* The pid may stand for another program by now, which then has another name. */
    GStrv words = pg_procfs_command(process->pid);
    g_autofree char *name = pg_procfs_kernel_name(process->pid);
    if (words && name && g_strcmp0(name, pg_threads_name(process->threads, process->pid)) == 0)
        probe_processes_see_arguments(processes, process, words);
    else
        g_strfreev(words);
}

void probe_processes_leave(ProbeProcesses *processes)
{
    g_autoptr(GList) all = g_hash_table_get_values(processes->by_pid);
    for (const GList *each = all; each; each = each->next) {
        probe_processes_read_title(processes, each->data);
        probe_mark_switches_release(each->data);
    }
}

void probe_processes_end(ProbeProcesses *processes, ProbeProcess *process, int wait_status)
{
    if (wait_status < 0)
        announce_end(processes, process, PAGEIN__ENDING__ENDING_UNKNOWN, 0);
    else if (WIFSIGNALED(wait_status))
        announce_end(processes, process, PAGEIN__ENDING__ENDING_SIGNAL, WTERMSIG(wait_status));
    else
        announce_end(processes, process, PAGEIN__ENDING__ENDING_EXIT, WEXITSTATUS(wait_status));
    processes->latest = NULL;
    g_hash_table_remove(processes->by_pid, GINT_TO_POINTER(process->pid));
}

gboolean probe_process_runs(const ProbeProcess *process)
{
    int fd = syscall(SYS_pidfd_open, process->pid, 0);
    if (fd < 0)
        return kill(process->pid, 0) == 0 || errno == EPERM;
    gboolean has_ended = poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
    close(fd);
    return !has_ended;
}

static gboolean runs(void *pid G_GNUC_UNUSED, void *process, void *data G_GNUC_UNUSED)
{
    return probe_process_runs(process);
}

gboolean probe_processes_any_runs(const ProbeProcesses *processes)
{
    return g_hash_table_find(processes->by_pid, runs, NULL) != NULL;
}

void probe_processes_note_left_running(ProbeProcesses *processes)
{
    static const char cause[] = "the recording was ended while children of the command still ran";
    processes->output.time_ns = pg_clock_now_ns();
    probe_output_loss(&processes->output, cause);
    if (processes->file_notes)
        pg_file_notes_add_gap(processes->file_notes, cause);
}
