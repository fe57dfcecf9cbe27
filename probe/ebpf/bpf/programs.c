/*
 * The eBPF side of pagein-probe, as one object. probe/hooks.c says where each program is attached.
 *
 * It cannot see KSM merging pages.
 */
#include "calibrate.h"
#include "faults.h"
#include "page_cache.h"
#include "reclaim.h"
#include "system_calls.h"
#include "tasks.h"

char program_license[] SEC("license") = "GPL";
