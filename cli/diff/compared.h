/* One of the two runs of `pagein diff`, once it has been replayed. */
#pragma once

#include "cli/reading.h"
#include "lib/analysis/diff/usage.h"
#include "lib/analysis/memory/study.h"

typedef struct {
    const CliReading *reading;
    const PgUsage *usage;
    const PgMemoryAnswer *memory; /* This is of the peak. It is NULL if the run cannot tell. */
} CliComparedRun;
