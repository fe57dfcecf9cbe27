/*
 * After any change to an area of memory, the kernel describes the whole area, merged with its
 * neighbours. It never says what the change was. This module works out what is new.
 */
#pragma once

#include "lib/producer/writer/space_writer.h"
#include "lib/symbols/address_space.h"

/* A layout holds what is needed to tell a process's heap from other memory. Zero it at an exec. */
typedef struct {
    const PgFile *program; /* the first file that exec mapped */
    uint64_t program_end;
    gboolean program_is_mapped;
    uint64_t heap_start; /* This is 0 until the heap has been seen. */
} PgProgramLayout;

/*
 * Compares an area from the kernel with the space's mappings, and notes what has changed. The
 * caller fills in the area's range, protection, sharing and name. If the area has a file, the
 * caller also fills in its file and offset. Memory without a file has a name in brackets, or "".
 */
void pg_area_describe(PgSpaceWriter space, PgProgramLayout *layout, PgMapping area);

/*
 * The kernel gives the path of a file to shared anonymous memory, anonymous huge pages and System V
 * segments. If `path` is one of those paths, this changes `mapping` to the memory that it really
 * is, and returns TRUE. Otherwise it returns FALSE.
 */
gboolean pg_area_take_memory_path(PgMapping *mapping, const char *path);

/* Returns the part of `whole` from `start` up to `end`. */
PgMapping pg_area_part(const PgMapping *whole, uint64_t start, uint64_t end);
