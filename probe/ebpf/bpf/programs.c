/*
 * The eBPF side of pagein-probe, as one object. probe/ebpf/hooks.c says where each program is
 * attached. "The daemon", in these programs, is the probe's process in user space.
 *
 * A function that is not static is checked by the verifier once, and not for each of its callers.
 * A struct that it takes must have a tag, or Linux 6.1 mistakes it for the program's context.
 *
 * The programs cannot see KSM merging pages.
 */
#include "probe/ebpf/bpf/bill.h"
#include "probe/ebpf/bpf/calibrate.h"
#include "probe/ebpf/bpf/counting.h"
#include "probe/ebpf/bpf/faults.h"
#include "probe/ebpf/bpf/kills.h"
#include "probe/ebpf/bpf/moving.h"
#include "probe/ebpf/bpf/page_cache.h"
#include "probe/ebpf/bpf/reclaim.h"
#include "probe/ebpf/bpf/samples.h"
#include "probe/ebpf/bpf/system_calls.h"
#include "probe/ebpf/bpf/tasks.h"

char program_license[] SEC("license") = "GPL";
