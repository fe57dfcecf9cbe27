/* --shared: transparent huge pages for anonymous shared memory, System V's, and files on a tmpfs.
 */
#pragma once

#include "preload/huge/library.h"

/* Whether a call of mmap() with these arguments is for shared_map(). */
bool shared_is_wanted(size_t size_bytes, int protection, int flags, int fd);

/* mmap(), aligned where the address is left open, and filled with huge pages. */
void *shared_map(void *address, size_t size_bytes, int protection, int flags, int fd,
                 off64_t offset);

/* Does shmat(). With --shared, a large segment is aligned and filled with huge pages. */
void *shared_attach(int shmid, const void *shmaddr, int shmflg);
