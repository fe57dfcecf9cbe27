/* The analysis behind `pagein footprint`, from the recording alone. */
#pragma once

#include "analysis/footprint.h"
#include "data/side_replay.h"

typedef struct {
    PgFootprint *footprint;
    GPtrArray *paths; /* the PgUsedPath that the chosen processes used, in the order of a tree */
} UsedFiles;

/* Its result is a UsedFiles. */
extern const SideAnalysis used_files_analysis;
