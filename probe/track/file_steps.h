/* Passes a command's system calls on files, as eBPF or ptrace shows them, to the run's notes. */
#pragma once

#include <sys/ptrace.h>

#include "probe/ebpf/bpf/shared.h"
#include "probe/track/processes.h"

void probe_file_steps_read(ProbeProcesses *processes, const ProbeProcess *process,
                           const ProbeFileStep *record);

/* A thread that is stopped under ptrace. */
typedef struct {
    ProbeProcesses *processes;
    pid_t pid;
    pid_t tid;
    int memory_fd;
} ProbeTracee;

/* What a traced thread keeps from a call's entry to its exit. */
typedef struct {
    const PgFileCall *kind; /* NULL unless the call uses a file */
    PgFileArguments arguments;
    gboolean was_absent; /* The file that the call may create did not exist at its entry. */
} ProbeFileCall;

void probe_file_steps_on_call(const ProbeTracee *tracee, ProbeFileCall *call,
                              const struct __ptrace_syscall_info *stop);

void probe_file_steps_on_exec(const ProbeTracee *tracee, gboolean is_32_bit);
