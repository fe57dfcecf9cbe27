/* The machine's processors, physical memory and mounts, from /proc and /sys. */
#pragma once

#include "probe/track/output.h"

/* These bits of an entry of /proc/PID/pagemap hold its frame or its slot. */
#define PROBE_PAGEMAP_LOCATION ((UINT64_C(1) << 55) - 1)

/* Returns whether a CPU is online. The call waits while the CPU is being brought up or down. */
gboolean probe_machine_has_cpu(int cpu);

/*
 * Tells whether every call that empties pages passes the kernel's tracepoint for flushes of the
 * TLB. It does not if the pages are in swap, or if the processor or a hypervisor does the flushing.
 */
gboolean probe_machine_traces_all_emptying(void);

/* Returns one more than the number of the highest frame, or 0 if /proc does not say. */
uint64_t probe_machine_frame_limit(void);

/* Returns the frames that are memory, as a new array of Pagein__FrameRange. */
GPtrArray *probe_machine_frame_ranges(void);

void probe_machine_send_layout(ProbeOutput *output);

/*
 * Takes a frame of an anonymous huge page, before its event is sent. If that is the huge page of
 * zeroes, which exists only while it is used, this sends the layout again to say so.
 */
void probe_machine_see_huge_page(ProbeOutput *output, uint64_t frame);

/* Returns the probe's mounts as they are now, in a new array for probe_machine_mounted_path(). */
GPtrArray *probe_machine_read_mounts(void);

/*
 * Takes a path from the root of a device's file system, and returns a new string that says where
 * the probe sees it. Returns NULL if no mount shows that path.
 */
char *probe_machine_mounted_path(const GPtrArray *mounts, uint64_t device, const char *path);
