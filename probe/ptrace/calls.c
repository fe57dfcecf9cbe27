#include "probe/ptrace/calls.h"

#include <linux/audit.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/procfs.h"

long probe_call_number(const ProbeCall *call)
{
    static const short from_i386[] = {[1] = SYS_exit,
                                      [2] = SYS_fork,
                                      [11] = SYS_execve,
                                      [26] = SYS_ptrace,
                                      [91] = SYS_munmap,
                                      [120] = SYS_clone,
                                      [125] = SYS_mprotect,
                                      [172] = SYS_prctl,
                                      [174] = SYS_rt_sigaction,
                                      [190] = SYS_vfork,
                                      [192] = SYS_mmap,
                                      [203] = SYS_setreuid,
                                      [204] = SYS_setregid,
                                      [208] = SYS_setresuid,
                                      [210] = SYS_setresgid,
                                      [213] = SYS_setuid,
                                      [214] = SYS_setgid,
                                      [215] = SYS_setfsuid,
                                      [216] = SYS_setfsgid,
                                      [241] = SYS_sched_setaffinity,
                                      [242] = SYS_sched_getaffinity,
                                      [351] = SYS_sched_setattr,
                                      [358] = SYS_execveat,
                                      [425] = SYS_io_uring_setup,
                                      [435] = SYS_clone3};
    if (call->op != PTRACE_SYSCALL_INFO_ENTRY)
        return -1;
    uint64_t number = call->entry.nr;
    if (call->arch != AUDIT_ARCH_I386)
        return (long)number;
    return number < G_N_ELEMENTS(from_i386) && from_i386[number] ? from_i386[number] : -1;
}

uint64_t probe_call_clone_flags(const ProbeCall *call, int memory_fd)
{
    uint64_t flags = 0;
    switch (probe_call_number(call)) {
    case SYS_vfork:
        return CLONE_VM | CLONE_VFORK;
    case SYS_clone:
        return (uint32_t)call->entry.args[0];
    case SYS_clone3:
        return pread64(memory_fd, &flags, sizeof flags, call->entry.args[0]) > 0 ? flags : 0;
    default:
        return 0;
    }
}

uint64_t probe_status_bits(pid_t tid, const char *field)
{
    g_auto(GStrv) lines = pg_read_lines("/proc/%d/status", tid);
    for (GStrv line = lines; *line; line++)
        if (g_str_has_prefix(*line, field))
            return g_ascii_strtoull(*line + strlen(field), NULL, 16);
    return 0;
}
