/*
 * mimalloc and tcmalloc have many functions of their own that make or free blocks. A page that held
 * only such blocks would look freed, so a program that uses any of them is not followed.
 */
#pragma once

/*
 * Returns the name of such a function that a loaded file imports, or NULL if there is none. The
 * file that holds the address `allocator` is left out. The loader owns the string.
 */
const char *imports_find_unseen(const void *allocator);
