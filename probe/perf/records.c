#include "probe/perf/records.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "probe/track/mappings.h"

typedef struct {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size_bytes, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char name[];
} MappingRecord;

typedef struct {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
} NameRecord;

pid_t probe_perf_read_mapping(const struct perf_event_header *header, PgProcArea *area)
{
    const MappingRecord *record = (const MappingRecord *)header;
    *area = (PgProcArea){
        .start = record->start,
        .end = record->start + record->size_bytes,
        .offset = record->offset,
        .device = makedev(record->major, record->minor),
        .inode = record->inode,
        .generation = record->generation,
        .protection = record->protection,
        .shared = (record->flags & MAP_SHARED) != 0,
        .name = strcmp(record->name, "//anon") == 0 ? "" : record->name,
    };
    return (pid_t)record->pid;
}

pid_t probe_perf_read_exec(const struct perf_event_header *record)
{
    gboolean is_exec =
        record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    return is_exec ? (pid_t)((const NameRecord *)record)->pid : 0;
}

static void note_mapping(ProbeProcesses *processes, const struct perf_event_header *record)
{
    PgProcArea area;
    ProbeProcess *process = probe_processes_find(processes, probe_perf_read_mapping(record, &area));
    if (process)
        probe_mappings_describe(processes, process, &area);
}

static void note_name(ProbeProcesses *processes, const NameRecord *record)
{
    ProbeProcess *process = probe_processes_find(processes, (pid_t)record->pid);
    if (process)
        pg_threads_rename(process->threads, record->tid, record->name);
}

static void note_thread(ProbeProcesses *processes, const ProbeTaskRecord *task)
{
    const ProbeProcess *parent = probe_processes_find(processes, (pid_t)task->parent_pid);
    ProbeProcess *process = probe_processes_find(processes, (pid_t)task->pid);
    if (process && task->header.type == PERF_RECORD_EXIT && task->tid != task->pid)
        pg_threads_end(process->threads, task->tid);
    else if (process && parent && task->header.type == PERF_RECORD_FORK)
        pg_threads_rename(process->threads, task->tid,
                          pg_threads_name(parent->threads, task->parent_tid));
}

ProbeProcess *probe_perf_note(ProbeProcesses *processes, const struct perf_event_header *record)
{
    const NameRecord *named = (const NameRecord *)record;
    pid_t pid = probe_perf_read_exec(record);
    ProbeProcess *process = NULL;
    if (pid && (pid == processes->awaited_pid || probe_processes_find(processes, pid))) {
        process =
            probe_processes_exec(processes, pid, pg_split_words(named->name, strlen(named->name)));
        process->kernel_name = g_strdup(named->name);
    }
    if (record->type == PERF_RECORD_MMAP2)
        note_mapping(processes, record);
    else if (record->type == PERF_RECORD_COMM)
        note_name(processes, named);
    else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        note_thread(processes, (const ProbeTaskRecord *)record);
    return process;
}
