/*
 * --shared: transparent huge pages for anonymous shared memory, for System V's shared memory, and
 * for files on a tmpfs.
 */
#pragma once

#include "preload/huge/library.h"

/* Returns whether shared_map() should handle a call of mmap() with these arguments. */
bool shared_is_wanted(size_t size_bytes, int protection, int flags, int fd);

/*
 * Does the work of mmap(), and fills the mapping with huge pages. If the caller leaves the address
 * open, the mapping is aligned for them. Returns MAP_FAILED on failure.
 */
void *shared_map(void *address, size_t size_bytes, int protection, int flags, int fd,
                 off64_t offset);

/*
 * Does the work of shmat(). With --shared, a large segment is aligned and filled with huge pages.
 */
void *shared_attach(int shmid, const void *shmaddr, int shmflg);
