/*
 * Asks for huge pages for the threads' arenas, where glibc does not: in any mode but `madvise`,
 * even if the kernel gives pages of 2 MiB only on advice. Call this only if
 * `library.advises_arenas`.
 */
#pragma once

#include "preload/huge/library.h"

/* Call with each block that glibc has just handed out. */
void arenas_note_block(const void *block);
