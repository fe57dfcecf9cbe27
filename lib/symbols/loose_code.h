/*
 * Names one address space's code that lies in no ELF file's mapping. There are three kinds: the
 * vDSO, a copy that has taken the place of a binary's own code, and code that a runtime generates
 * and lists in a perf-PID.map.
 */
#pragma once

#include "lib/symbols/namer.h"
#include "lib/symbols/perf_map.h"

typedef struct PgLooseCode PgLooseCode;

/*
 * Returns a new PgLooseCode, which borrows `namer`. It copies `source`, which says where the
 * process's perf-PID.map would be.
 */
PgLooseCode *pg_loose_code_new(PgNamer *namer, const PgPerfMapSource *source);
void pg_loose_code_free(PgLooseCode *code);

/* Returns the namer's file to which new names of generated code go, or NULL if there is none yet.
 */
const PgFile *pg_loose_code_file(const PgLooseCode *code);

/*
 * Gives the mapping at `address`, whose code ran at `time_ns`, the image that names it. Call it
 * before pg_namer_mention(). If the mapping's image has changed, it returns the mapping, which the
 * caller must announce; otherwise it returns NULL.
 */
const PgMapping *pg_loose_code_place(PgLooseCode *code, PgAddressSpace *space, uint64_t address,
                                     uint64_t time_ns);
