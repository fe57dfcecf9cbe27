#include "probe/track/file_steps.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNREADABLE "the probe could not read a path from a process's memory"

static void add(ProbeProcesses *processes, const ProbeProcess *process, PgFileEvent event)
{
    event.space = process->space;
    event.time_ns = processes->output.time_ns;
    pg_file_notes_add(processes->file_notes, &event);
}

/*
 * Returns a new path made of `names`, which come last one first. Their final byte only shows that
 * they reach the root.
 */
static char *join_names(const char *names, size_t size_bytes)
{
    GString *path = g_string_new(size_bytes == 1 ? "/" : "");
    for (size_t done = 0, length; done + 1 < size_bytes; done += length + 1) {
        length = strnlen(names + done, size_bytes - 1 - done);
        g_string_prepend_c(g_string_prepend_len(path, names + done, (gssize)length), '/');
    }
    return g_string_free(path, FALSE);
}

void probe_file_steps_read(ProbeProcesses *processes, const ProbeProcess *process,
                           const ProbeFileStep *record)
{
    PgFileEvent event = {.tid = record->head.tid, .step = record->step, "", "", ""};
    if (record->step.action < PG_FILE_LIST && !record->path_bytes) {
        pg_file_notes_add_gap(processes->file_notes, UNREADABLE);
        return;
    }
    g_autofree char *folder = NULL;
    g_autofree char *opened = NULL;
    if (record->text_bytes) {
        size_t before = record->path_bytes + record->folder_bytes;
        event.path = record->path_bytes ? record->texts : "";
        event.folder = folder =
            join_names(record->texts + record->path_bytes, record->folder_bytes);
        event.opened = opened = join_names(record->texts + before, record->text_bytes - before);
    }
    add(processes, process, event);
}

static char *link_of(const ProbeTracee *tracee, int fd)
{
    return fd == PG_FILE_CWD ? g_strdup_printf("/proc/%d/cwd", tracee->tid)
                             : g_strdup_printf("/proc/%d/fd/%d", tracee->tid, fd);
}

static char *path_of(const ProbeTracee *tracee, int fd)
{
    g_autofree char *link = link_of(tracee, fd);
    char *path = g_file_read_link(link, NULL);
    return path ? path : g_strdup("");
}

/* Returns a copy of the string at `address` in the tracee, or NULL if it cannot be read. */
static char *text_at(const ProbeTracee *tracee, uint64_t address)
{
    char text[PG_FILE_PATH_BYTES];
    ssize_t size_bytes = pread64(tracee->memory_fd, text, sizeof text, (off64_t)address);
    return size_bytes > 0 ? g_strndup(text, size_bytes) : NULL;
}

static uint64_t extra_of(const ProbeTracee *tracee, const PgFileOperand *operand,
                         const PgFileArguments *call)
{
    uint64_t value = PG_FILE_ARGUMENT(call, operand->extra);
    if (operand->traits & PG_FILE_INDIRECT && value &&
        pread64(tracee->memory_fd, &value, sizeof value, (off64_t)value) != sizeof value)
        return 0;
    return value;
}

/*
 * Gives `step` the device and inode of the file at `fd`, if that is a regular file. Returns whether
 * the file still has a name.
 */
static gboolean identify(const ProbeTracee *tracee, int fd, PgFileStep *step)
{
    g_autofree char *link = link_of(tracee, fd);
    struct stat status;
    if (stat(link, &status) != 0)
        return FALSE;
    if (S_ISREG(status.st_mode)) {
        step->device = status.st_dev;
        step->inode = status.st_ino;
    }
    return status.st_nlink > 0;
}

static uint64_t position_of(const ProbeTracee *tracee, int fd)
{
    g_auto(GStrv) lines = pg_read_lines("/proc/%d/fdinfo/%d", tracee->tid, fd);
    uint64_t position = 0;
    if (lines[0])
        pg_parse_numbers(lines[0], 10, &position, 1);
    return position;
}

static void add_traced(const ProbeTracee *tracee, PgFileStep step, int folder_fd, const char *path,
                       const char *opened)
{
    const ProbeProcess *process = probe_processes_find(tracee->processes, tracee->pid);
    gboolean is_absolute = *path == '/' && step.action != PG_FILE_EXECUTE;
    g_autofree char *folder = folder_fd == -1 || is_absolute ? NULL : path_of(tracee, folder_fd);
    if (process)
        add(tracee->processes, process,
            (PgFileEvent){.tid = tracee->tid, .step = step, folder ? folder : "", path, opened});
}

static void add_path(const ProbeTracee *tracee, const ProbeFileCall *call,
                     const PgFileOperand *operand, PgFileStep step)
{
    const PgFileArguments *arguments = &call->arguments;
    g_autofree char *path = text_at(tracee, pg_file_path_address(operand, arguments));
    if (!path && !step.error)
        pg_file_notes_add_gap(tracee->processes->file_notes, UNREADABLE);
    if (!path || !*path)
        return;
    g_autofree char *opened = NULL;
    if (step.action == PG_FILE_OPEN && !step.error) {
        step.created = call->was_absent;
        if (identify(tracee, (int)arguments->result, &step))
            opened = path_of(tracee, (int)arguments->result);
    }
    add_traced(tracee, step, pg_file_fd(operand, arguments), path, opened ? opened : "");
}

static void add_operand(const ProbeTracee *tracee, const ProbeFileCall *call,
                        const PgFileOperand *operand)
{
    PgFileStep step;
    const PgFileArguments *arguments = &call->arguments;
    if (!pg_file_step_init(&step, operand, arguments, extra_of(tracee, operand, arguments)))
        return;
    int fd = pg_file_fd(operand, arguments);
    if (operand->path) {
        add_path(tracee, call, operand, step);
    } else if (step.action == PG_FILE_LIST || !operand->fd) {
        add_traced(tracee, step, fd, "", "");
    } else {
        identify(tracee, fd, &step);
        if (step.inode && step.offset == PG_FILE_AT_POSITION)
            step.offset = position_of(tracee, fd) - step.size_bytes;
        if (step.inode)
            add_traced(tracee, step, -1, "", "");
    }
}

static gboolean will_create(const ProbeTracee *tracee, const PgFileOperand *operand,
                            const PgFileArguments *call)
{
    if (operand->action != PG_FILE_OPEN ||
        !(operand->traits & PG_FILE_CREAT || extra_of(tracee, operand, call) & PG_OPEN_CREATE))
        return FALSE;
    g_autofree char *path = text_at(tracee, PG_FILE_ARGUMENT(call, operand->path));
    g_autofree char *folder = link_of(tracee, pg_file_fd(operand, call));
    g_autofree char *whole = path && *path != '/' ? g_build_filename(folder, path, NULL) : NULL;
    return path && access(whole ? whole : path, F_OK) != 0 && errno == ENOENT;
}

static void enter(const ProbeTracee *tracee, ProbeFileCall *call,
                  const struct __ptrace_syscall_info *stop)
{
    gboolean is_32_bit = stop->arch == AUDIT_ARCH_I386;
    *call =
        (ProbeFileCall){pg_file_call(stop->entry.nr, is_32_bit), {.is_32_bit = is_32_bit}, FALSE};
    if (!call->kind)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(stop->entry.args); i++)
        call->arguments.arguments[i + 1] =
            is_32_bit ? (uint32_t)stop->entry.args[i] : stop->entry.args[i];
    call->was_absent = will_create(tracee, call->kind->operands, &call->arguments);
    if (call->kind->operands[0].action == PG_FILE_ENTER)
        add_traced(tracee, (PgFileStep){.action = PG_FILE_LEAVE}, PG_FILE_CWD, "", "");
}

void probe_file_steps_on_call(const ProbeTracee *tracee, ProbeFileCall *call,
                              const struct __ptrace_syscall_info *stop)
{
    if (stop->op == PTRACE_SYSCALL_INFO_ENTRY) {
        enter(tracee, call, stop);
    } else if (stop->op == PTRACE_SYSCALL_INFO_EXIT && call->kind) {
        call->arguments.result = stop->exit.rval;
        if (call->arguments.is_32_bit && !stop->exit.is_error)
            call->arguments.result = (uint32_t)stop->exit.rval;
        add_operand(tracee, call, &call->kind->operands[0]);
        add_operand(tracee, call, &call->kind->operands[1]);
        call->kind = NULL;
    }
}

/* The path that exec was given went with the old address space, but the kernel leaves a copy. */
void probe_file_steps_on_exec(const ProbeTracee *tracee, gboolean is_32_bit)
{
    g_autofree char *name = g_strdup_printf("/proc/%d/auxv", tracee->tid);
    g_autofree char *vector = NULL;
    gsize size_bytes = 0;
    g_file_get_contents(name, &vector, &size_bytes, NULL);
    g_autofree char *path = NULL;
    size_t word_bytes = is_32_bit ? 4 : 8;
    for (size_t at = 0; !path && at + 2 * word_bytes <= size_bytes; at += 2 * word_bytes) {
        uint64_t type = 0, value = 0;
        memcpy(&type, vector + at, word_bytes);
        memcpy(&value, vector + at + word_bytes, word_bytes);
        path = type == AT_EXECFN ? text_at(tracee, value) : NULL;
    }
    if (path)
        add_traced(tracee, (PgFileStep){.action = PG_FILE_EXECUTE, .follows = TRUE}, PG_FILE_CWD,
                   path, "");
    else
        pg_file_notes_add_gap(tracee->processes->file_notes, UNREADABLE);
}
