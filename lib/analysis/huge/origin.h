/* Who made an anonymous mapping, as far as a recording shows: no producer sees malloc() itself. */
#pragma once

#include "lib/model/process.h"
#include "lib/recording/item.h"
#include "lib/symbols/address_space.h"

typedef enum {
    PG_ORIGIN_PROGRAM,
    PG_ORIGIN_MALLOC_BLOCK,
    PG_ORIGIN_MALLOC_ARENA,
    PG_ORIGIN_MALLOC_STAND_IN, /* for a break that cannot grow, as Valgrind's cannot past 8 MiB */
    PG_ORIGIN_THREAD_STACK,
} PgMappingOrigin;

/* From the mapping's first event: glibc writes a header into each of its own at once. */
PgMappingOrigin pg_origin_of_mapping(const PgProcess *process, const PgMapping *mapping,
                                     const PgEvent *first);

/* Whether a shared mapping of this name or path is of memory, and not of a file on a disk. */
gboolean pg_origin_names_shared_memory(const char *name);

/*
 * A new string that is the same for all mappings of one piece of shared memory, or of one file's
 * code. It is NULL for memory that only a fork can share.
 */
char *pg_origin_identity(const PgMapping *mapping);

/* "jemalloc", "mimalloc" or "tcmalloc" if the mapping is of that library; otherwise NULL. */
const char *pg_origin_allocator_in(const PgMapping *mapping);
