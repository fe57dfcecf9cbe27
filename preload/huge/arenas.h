/*
 * Asks for huge pages for the threads' arenas. glibc does not ask in any mode but `madvise`, even
 * if the kernel gives pages of 2 MiB only to those who ask. Call this only if
 * `library.advises_arenas` is set.
 */
#pragma once

#include "preload/huge/library.h"

/*
 * Asks for huge pages for the arena's part that holds `block`, unless that has been done. Call it
 * with each block that glibc has just handed out.
 */
void arenas_note_block(const void *block);
