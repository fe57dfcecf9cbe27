/* Starts the library, when it is loaded or when the program first calls into it. */
#pragma once

#include "preload/huge/library.h"

/*
 * Fills in `next` and `library`. Each entry point calls it, since the constructors of other
 * libraries may call in before this library's has run.
 */
void library_start(void);
