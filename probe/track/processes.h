/* The living processes of a run, by pid, and the notes that tell their lives. */
#pragma once

#include "lib/producer/file_uses/notes.h"
#include "lib/producer/writer/areas.h"
#include "lib/producer/writer/threads.h"
#include "lib/symbols/loose_code.h"
#include "probe/track/files.h"
#include "probe/track/fork_rules.h"

typedef struct ProbeHeap ProbeHeap;

/* With --light, the size that the run last gave for a process. */
typedef struct {
    gboolean has_start; /* It is FALSE for a process that ran already, until its first counts. */
    uint64_t anonymous_pages;
    uint64_t resident_pages;
    uint64_t peak_pages; /* This is the most that it is known to have had resident. */
} ProbeSize;

/* With --light, a mapping of data that the run has described. */
typedef struct {
    uint64_t start, end;
    uint64_t offset;
    uint64_t file;
} ProbeArea;

typedef struct {
    pid_t pid;
    pid_t parent_pid;
    uint32_t space;
    GStrv command;
    char *kernel_name;    /* as in /proc/PID/comm; NULL if it is not known */
    char *name;           /* NULL unless the command is a title */
    char *seen_arguments; /* as from probe_title_digest(); NULL until the arguments are known */
    char *cgroup;
    uint32_t word_bits;
    uint32_t thread_count;
    uint64_t start_wall_ns;    /* 0 if it was running already */
    uint64_t joined_ns;        /* when its pid joined the run, or 0 if it was forked within it */
    gboolean is_in_exec;       /* The new address space is known, but not yet the arguments. */
    gboolean is_being_adopted; /* What /proc shows of it is from before its part in the run. */

    gboolean has_populated; /* A system call has mapped pages without a trap. */
    PgThreads *threads;
    GArray *mark_switches; /* The addresses of the switches that the probe has set, or NULL. */
    /* Before this time, /proc is not read again for the process's title. */
    uint64_t next_title_ns;

    ProbeHeap *heap; /* NULL unless heaps are followed; see probe/heap/heaps.h */
    /* The code of the library of --heap lies between these two, which are 0 until it has spoken. */
    uint64_t heap_code_start;
    uint64_t heap_code_end;

    ProbeSize size;
    GArray *areas; /* ProbeArea, or NULL */

    PgAddressSpace *mappings;
    PgProgramLayout layout;
    ProbeForkRules fork_rules;
    PgLooseCode *loose_code; /* NULL until it is needed */
    /* This code address needs no new look-up until the mappings change. */
    uint64_t named_ip;
    /* This is the region last found. A change to the mappings clears it. */
    const PgRegion *latest_region;
    /* Before this time, /proc is not searched again for a mapping that no record has described. */
    uint64_t next_search_ns;
    /* Before this time, /proc is not checked again for mappings that moved without a record. */
    uint64_t next_check_ns;
} ProbeProcess;

typedef struct ProbeUnwinder ProbeUnwinder;

typedef struct {
    ProbeOutput output;
    ProbeFiles *files;
    PgFileNotes *file_notes; /* owned by this struct; NULL unless uses of files are recorded */
    ProbeCatcher *catcher;   /* may be NULL; the recorder owns it */
    PgStackIds *stacks;
    GHashTable *by_pid;
    ProbeProcess *latest; /* the process that was last looked up */
    uint32_t last_space;
    uint64_t trimmed_at_bytes, trimmed_ns; /* See tidying.h. */

    /* If this is set, it is called for each frame that a page gets without a fault. */
    void (*on_frame)(uint64_t frame, void *data);
    /* If this is set, it gives an area the identity that its file has in the page cache. */
    void (*identify_file)(const char *opener, PgProcArea *area, void *data);
    void *recorder_data;
    /* The main thread calls this too, since the catcher misses what was mapped before it began. */
    ProbeCodeListener code_listener;
    ProbeUnwinder *unwinder; /* NULL unless stacks are recorded; the recorder owns it */

    gboolean is_light; /* The run has no single pages, and `mappings` has only those of code. */
    gboolean follows_heaps;
    gboolean has_told_of_heap; /* The user has been told of a heap that cannot be followed. */

    /* The command that the probe started. Its part in the run begins with its exec. */
    pid_t awaited_pid;
    const char *const *awaited_command;
} ProbeProcesses;

ProbeProcesses *probe_processes_new(PgProducer *producer, gboolean read_binaries,
                                    gboolean is_light);
void probe_processes_free(ProbeProcesses *processes);

static inline PgSpaceWriter probe_processes_space(const ProbeProcesses *processes,
                                                  const ProbeProcess *process)
{
    return (PgSpaceWriter){&processes->output.notes, process->space, process->mappings};
}

/* Delivers what has waited long enough. Call it every few milliseconds. */
void probe_processes_tick(ProbeProcesses *processes);

/*
 * Returns the process that has a pid, or NULL if it is not part of the run. `processes` owns the
 * result, which lasts until that pid's next exec or end.
 */
ProbeProcess *probe_processes_find(ProbeProcesses *processes, pid_t pid);

/*
 * Returns the process that has a pid. One that is not yet part of the run is taken in, with
 * whatever /proc still says of it. Returns NULL for pid 0, and for the command before its exec.
 */
ProbeProcess *probe_processes_adopt(ProbeProcesses *processes, pid_t pid);

/*
 * Adds a child of `parent`, and returns it. If `cgroup` is NULL, the child is in its parent's. With
 * `inherits_pages`, the child starts with the frames and slots that fork copies.
 */
ProbeProcess *probe_processes_fork(ProbeProcesses *processes, pid_t pid, const ProbeProcess *parent,
                                   const char *cgroup, gboolean inherits_pages);

/* Gives a pid, known or not, a new address space, and returns its new process. Takes `command`. */
ProbeProcess *probe_processes_exec(ProbeProcesses *processes, pid_t pid, GStrv command);

/*
 * Changes a process's command and cgroup, and announces the process again. Takes `command`, and
 * copies `cgroup`. Either may be NULL, to leave it as it is.
 */
void probe_processes_update(ProbeProcesses *processes, ProbeProcess *process, GStrv command,
                            const char *cgroup);

/*
 * Takes what lies where a process's arguments were, and frees it. If the process has written a
 * title there since they were last seen, this announces the process again, under that title.
 */
void probe_processes_see_arguments(ProbeProcesses *processes, ProbeProcess *process, GStrv words);

/* Does as probe_processes_see_arguments(), with what /proc shows now. */
void probe_processes_read_title(ProbeProcesses *processes, ProbeProcess *process);

/* Notes the titles that the processes have at the end, and takes back what was written to them. */
void probe_processes_leave(ProbeProcesses *processes);

/*
 * Notes the end of a process, and frees it. `wait_status` is as from waitpid(), or -1 if it is not
 * known.
 */
void probe_processes_end(ProbeProcesses *processes, ProbeProcess *process, int wait_status);

/* Returns whether a process is still there, whatever the records have said so far. */
gboolean probe_process_runs(const ProbeProcess *process);

/* Returns whether any process of the run still runs. One whose end was lost does not count. */
gboolean probe_processes_any_runs(const ProbeProcesses *processes);

/* Notes a loss, since the recording ends while the command's children still run. */
void probe_processes_note_left_running(ProbeProcesses *processes);
