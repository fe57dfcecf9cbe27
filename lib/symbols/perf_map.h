/* Follows a perf-PID.map, in which a runtime names the code that it generates: START SIZE NAME. */
#pragma once

#include "symbols/file.h"

typedef struct PgPerfMap PgPerfMap;

/*
 * NULL unless `path` is a regular file of this user's that was written at `since_wall_ns` or later:
 * anybody can write in /tmp, and a pid is used again.
 */
PgPerfMap *pg_perf_map_open(const char *path, uint64_t since_wall_ns);
void pg_perf_map_free(PgPerfMap *map);

/* Reads the whole lines that have been added. Each replaces those that it overlaps. */
void pg_perf_map_update(PgPerfMap *map);

/* The code at an address, or NULL. It lasts until the next update. */
const PgSymbol *pg_perf_map_find(const PgPerfMap *map, uint64_t address);
