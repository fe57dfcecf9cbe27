/* How much more of the page cache this process may fill. */
#pragma once

#include <stdint.h>

/*
 * Returns the least memory that is still to be had, of the machine and under the limits of this
 * process's cgroups. Page cache that is not in active use counts as to be had.
 */
uint64_t cli_memory_room_bytes(void);
