/*
 * Names the swap devices. Events know a device by its type, which /proc/swaps does not show: it
 * lists the devices in the order of their types, and skips the types that are not in use.
 */
#pragma once

#include "probe/ebpf/loader.h"
#include "probe/track/output.h"

/*
 * Sends the devices and returns their number. `*table_address` starts as 0, and keeps an address in
 * the kernel between calls, since that is slow to find.
 */
guint probe_swap_devices_send(ProbeOutput *output, const ProbePrograms *programs,
                              uint64_t *table_address);
