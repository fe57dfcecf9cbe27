/* The living processes of a run, by pid, and the notes that tell their lives. */
#pragma once

#include "lib/producer/file_uses/notes.h"
#include "lib/producer/writer/areas.h"
#include "lib/symbols/loose_code.h"
#include "probe/track/files.h"
#include "probe/track/fork_rules.h"

typedef struct {
    pid_t pid;
    pid_t parent_pid;
    uint32_t space;
    GStrv command;
    char *kernel_name; /* as in /proc/PID/comm; NULL if it is not known */
    char *name;        /* NULL unless the command is a title */
    char *cgroup;
    uint32_t word_bits;
    uint32_t thread_count;
    uint64_t start_wall_ns; /* 0 if it was running already */
    gboolean is_in_exec;    /* its new address space is known, but not yet its arguments */

    PgAddressSpace *mappings;
    PgProgramLayout layout;
    ProbeForkRules fork_rules;
    PgLooseCode *loose_code;       /* NULL until it is needed */
    uint64_t named_ip;             /* needs no look-up again, until the mappings change */
    const PgRegion *latest_region; /* likewise */
    uint64_t next_search_ns;       /* for a mapping that no record has described */
    uint64_t next_check_ns;        /* for a mapping that has moved without a record */
} ProbeProcess;

typedef struct {
    ProbeOutput output;
    ProbeFiles *files;
    PgFileNotes *file_notes; /* which it owns, if the uses of files are recorded */
    ProbeCatcher *catcher;   /* may be NULL; the recorder owns it */
    PgStackIds *stacks;
    GHashTable *by_pid;
    ProbeProcess *latest; /* that was looked up */
    uint32_t last_space;

    /* If set, told of each frame that a page gets without a fault. */
    void (*on_frame)(uint64_t frame, void *data);
    /* If set, it gives an area the identity that its file has in the page cache. */
    void (*identify_file)(const char *opener, PgProcArea *area, void *data);
    void *recorder_data;

    /* The command that the probe started. Its part in the run begins with its exec. */
    pid_t awaited_pid;
    const char *const *awaited_command;
} ProbeProcesses;

ProbeProcesses *probe_processes_new(PgProducer *producer, gboolean read_binaries);
void probe_processes_free(ProbeProcesses *processes);

static inline PgSpaceWriter probe_processes_space(const ProbeProcesses *processes,
                                                  const ProbeProcess *process)
{
    return (PgSpaceWriter){&processes->output.notes, process->space, process->mappings};
}

/* Delivers what has waited long enough. Call it every few milliseconds. */
void probe_processes_tick(ProbeProcesses *processes);

/* NULL if it is not part of the run. A process lasts until its pid's next exec or end. */
ProbeProcess *probe_processes_find(ProbeProcesses *processes, pid_t pid);

/* Also takes in a process that was running already, if /proc still has it. */
ProbeProcess *probe_processes_adopt(ProbeProcesses *processes, pid_t pid);

/* With `inherits_pages`, the child starts with the frames and slots that fork copies. */
ProbeProcess *probe_processes_fork(ProbeProcesses *processes, pid_t pid, const ProbeProcess *parent,
                                   const char *cgroup, gboolean inherits_pages);

/* Gives a pid, known or not, a new address space. Takes `command`. */
ProbeProcess *probe_processes_exec(ProbeProcesses *processes, pid_t pid, GStrv command);

/* Takes `command`. Either may be NULL, to leave it as it is. */
void probe_processes_update(ProbeProcesses *processes, ProbeProcess *process, GStrv command,
                            const char *cgroup);

/* `wait_status` is as from waitpid(), or -1 if it is not known. */
void probe_processes_end(ProbeProcesses *processes, ProbeProcess *process, int wait_status);

/* Whether any of the processes still runs. One whose end was lost does not count. */
gboolean probe_processes_any_runs(const ProbeProcesses *processes);

/* Notes a loss, since the recording ends while the command's children still run. */
void probe_processes_note_left_running(ProbeProcesses *processes);

/* Now and then, closes the binaries that no process maps any more. */
void probe_processes_trim_files(ProbeProcesses *processes);
