/*
 * A stranger is an allocator other than glibc's, whether preloaded, linked or built into the
 * program. The library leaves its blocks alone, and gives huge pages to the memory that it takes
 * from the kernel.
 */
#pragma once

#include "preload/huge/library.h"

/* Looks for a stranger. It calls none of the stranger's code, which may be starting just now. */
void stranger_find(void);

/* Returns whether the code at this address lies in the stranger's file. */
bool stranger_holds(const void *code);

/*
 * Makes a private anonymous mapping for the stranger, when it asks for no particular address.
 * Returns MAP_FAILED on failure.
 */
void *stranger_map(size_t size_bytes, int protection, int flags);

/* Remembers that the stranger has taken memory by a call that the library sees. */
void stranger_note_request(void);

/*
 * Tells the user if a stranger takes its memory by calls that the library does not see, or cannot
 * be given the pool's pages.
 */
void stranger_check(void);

/*
 * Does the work of sbrk() for the stranger, and moves the real break by whole huge pages. Returns
 * the start of the new memory, or (void *)-1 on failure.
 */
void *stranger_grow_break(size_t size_bytes);
