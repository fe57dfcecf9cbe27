/* --anon: transparent huge pages for what a program maps by itself, and for its static data. */
#pragma once

#include "preload/huge/library.h"

/*
 * Returns a new mapping that starts on a huge page's boundary and has MADV_HUGEPAGE set. Returns
 * MAP_FAILED on failure.
 */
void *anon_map_aligned(size_t size_bytes, int protection, int flags);

/* Maps memory at an address, unless something lies there. Returns whether it did. */
bool anon_claim(uintptr_t start, size_t size_bytes, int protection, int flags);

/* Asks for huge pages for the .bss of the program and of the libraries loaded so far. */
void anon_advise_static_data(void);
