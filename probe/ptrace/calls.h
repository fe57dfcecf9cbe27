/* Reads the system calls that matter to the tracer, in the spelling of x86-64 or of i386. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/types.h>

typedef struct __ptrace_syscall_info ProbeCall;

/*
 * Returns the x86-64 number of a call that is being entered. Any other stop gives -1, and so does
 * an i386 call that the tracer has no interest in.
 */
long probe_call_number(const ProbeCall *call);

/* Returns the CLONE_ flags of a call that makes a thread or a process, or 0 for any other. */
uint64_t probe_call_clone_flags(const ProbeCall *call, int memory_fd);

/* Returns a field of /proc/TID/status that is a set of bits, such as "SigCgt:" or "CapEff:". */
uint64_t probe_status_bits(pid_t tid, const char *field);
