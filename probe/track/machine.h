/* The machine's physical memory and mounts, from /proc. */
#pragma once

#include "probe/track/output.h"

/* Whether a CPU is online. This waits while it is being brought up or down. */
gboolean probe_machine_has_cpu(int cpu);

/* One more than the highest frame; 0 if /proc does not say. */
uint64_t probe_machine_frame_limit(void);

void probe_machine_send_layout(ProbeOutput *output);

/* Our mounts as they are now, in a new array. */
GPtrArray *probe_machine_read_mounts(void);

/* Where we see a path of a device's file system, as a new string; NULL if it is not mounted. */
char *probe_machine_mounted_path(const GPtrArray *mounts, uint64_t device, const char *path);
