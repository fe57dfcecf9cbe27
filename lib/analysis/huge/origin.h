/* Guesses who made an anonymous mapping. It is a guess because no producer sees malloc() itself. */
#pragma once

#include "lib/model/process.h"
#include "lib/recording/item.h"
#include "lib/symbols/address_space.h"

typedef enum {
    PG_ORIGIN_PROGRAM,
    PG_ORIGIN_MALLOC_BLOCK,
    PG_ORIGIN_MALLOC_ARENA,
    /* malloc() maps a stand-in when the break cannot grow, as under Valgrind past 8 MiB. */
    PG_ORIGIN_MALLOC_STAND_IN,
    PG_ORIGIN_THREAD_STACK,
} PgMappingOrigin;

/*
 * Returns who made a mapping, going by its first event. That tells because glibc writes a header
 * into each of its own mappings at once.
 */
PgMappingOrigin pg_origin_of_mapping(const PgProcess *process, const PgMapping *mapping,
                                     const PgEvent *first);

/* Tells whether a shared mapping of this name or path is memory, rather than a file on a disk. */
gboolean pg_origin_names_shared_memory(const char *name);

/*
 * Returns a new string that is the same for all mappings of one piece of shared memory, or of one
 * file's code. Returns NULL for memory that only a fork can share.
 */
char *pg_origin_identity(const PgMapping *mapping);

/*
 * Returns "jemalloc", "mimalloc" or "tcmalloc" if that library is the mapping's file, or else NULL.
 */
const char *pg_origin_allocator_in(const PgMapping *mapping);
