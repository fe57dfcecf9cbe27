/*
 * Allocates many blocks of a few sizes, in huge pages where the kernel gives them. A large model is
 * accessed at random, and in malloc's small pages it spends much of its time on faults and TLB
 * misses. Any thread may call these functions.
 */
#pragma once

#include <stddef.h>

#define PG_POOL_MAX_BYTES 4096

/* Returns an uninitialised block. Like g_malloc(), it ends the program if there is no memory. */
void *pg_pool_alloc(size_t size_bytes);

void pg_pool_free(void *block);
