/* Follows a perf-PID.map, in which a runtime names the code that it generates: START SIZE NAME. */
#pragma once

#include <sys/types.h>

#include "lib/symbols/file.h"

typedef struct PgPerfMap PgPerfMap;

/* Anybody can write in /tmp, and a pid is used again, so a map has to meet these conditions. */
typedef struct {
    pid_t pid;              /* This is the pid as the process itself knows it. */
    pid_t root_pid;         /* Unless this is 0, the map is first sought under this pid's root. */
    uid_t owner;            /* The map must belong to this user, to ours, or to root. */
    uint64_t since_wall_ns; /* The map must have been written at this time or later. */
} PgPerfMapSource;

/* Returns a new map, or NULL unless there is a regular file that meets the conditions. */
PgPerfMap *pg_perf_map_open(const PgPerfMapSource *source);
void pg_perf_map_free(PgPerfMap *map);

/* Returns the map's path as its process knows it. The map owns the string. */
char *pg_perf_map_path(const PgPerfMap *map);

/* Reads the whole lines that have been added. Each replaces those that it overlaps. */
void pg_perf_map_update(PgPerfMap *map);

/* Returns the symbol at an address, or NULL if there is none. It lasts until the next update. */
const PgSymbol *pg_perf_map_find(const PgPerfMap *map, uint64_t address);
