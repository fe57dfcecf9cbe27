/*
 * Where in an ELF file a breakpoint is safe. A symbol's type proves nothing, since assembly often
 * calls its tables functions. An entry of the unwind tables does: only code is ever unwound.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PROBE_BREAKPOINT 0xcc

typedef struct {
    uint64_t offset; /* in the file */
    uint8_t original;
} ProbeSite;

/*
 * Returns a new array of ProbeSite, sorted by offset, which is empty unless `fd` is an x86 ELF
 * file. `path` is the file's name, by which its debug file is found. If many of its functions have
 * no site, `*shortfall` is set to a new phrase that says so.
 */
GArray *probe_sites_read(int fd, const char *path, char **shortfall);

/* Returns the index of the first site at or after `offset`, or `sites->len` if there is none. */
guint probe_sites_from(const GArray *sites, uint64_t offset);
