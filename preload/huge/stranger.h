/*
 * Another allocator than glibc's, preloaded, linked or built into the program. The library leaves
 * its blocks alone, and gives huge pages to the memory that it takes from the kernel.
 */
#pragma once

#include "preload/huge/library.h"

/* The file that defines a function, if that is neither the C library nor this one; or NULL. */
const char *stranger_at(const void *function);

/* Looks for such an allocator. It may be starting at this moment, so it is not called. */
void stranger_find(void);

/* Whether code at this address is a part of it. */
bool stranger_holds(const void *code);

/* For its private anonymous mappings that ask for no address. MAP_FAILED on failure. */
void *stranger_map(size_t size_bytes, int protection, int flags);

/* Notes that it has taken memory by a call that the library sees. */
void stranger_note_request(void);

/* Says so if there is one that takes its memory in some other way. */
void stranger_check(void);

/* Does its call of sbrk(), and moves the real break by whole huge pages. */
void *stranger_grow_break(size_t size_bytes);
