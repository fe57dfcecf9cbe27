/*
 * The kernel describes a whole area after any change to it, merged with its neighbours, and never
 * says what the change was. This works out what is new.
 */
#pragma once

#include "lib/producer/writer/space_writer.h"
#include "lib/symbols/address_space.h"

/* What tells a process's heap from other memory. All zeroes after an exec. */
typedef struct {
    const PgFile *program; /* the first file that exec mapped */
    uint64_t program_end;
    gboolean program_is_mapped;
    uint64_t heap_start; /* 0 until it is known */
} PgProgramLayout;

/*
 * `area` has its range, protection, sharing and name, and its file and offset if it has a file.
 * The name is one in brackets, or "", for memory of no file.
 */
void pg_area_describe(PgSpaceWriter space, PgProgramLayout *layout, PgMapping area);

/*
 * The kernel gives shared anonymous memory, anonymous huge pages and System V segments the path of
 * a file. If `path` is such a one, this makes `mapping` what it really is, and returns TRUE.
 */
gboolean pg_area_take_memory_path(PgMapping *mapping, const char *path);

/* The part of `whole` from `start` up to `end`. */
PgMapping pg_area_part(const PgMapping *whole, uint64_t start, uint64_t end);
