/* How a preloaded library stands in for a function, and finds who else defines it. */
#pragma once

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))

/* Sets a member of the caller's `next` to what the program would call without the library. */
#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

/*
 * Returns the name of the file that defines a function. Returns NULL if that is the C library or
 * this library, or if no definition is found. The loader owns the string.
 */
const char *stranger_at(const void *function);
