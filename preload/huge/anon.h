/* --anon: transparent huge pages for what a program maps by itself, and for its static data. */
#pragma once

#include "preload/huge/library.h"

/* A new mapping that starts on a huge page's boundary, and is advised; or MAP_FAILED. */
void *anon_map_aligned(size_t size_bytes, int protection, int flags);

/* Maps memory at an address, unless something lies there. Returns whether it did. */
bool anon_claim(uintptr_t start, size_t size_bytes, int protection, int flags);

/* Advises the .bss of the program and of the libraries loaded so far. */
void anon_advise_static_data(void);
