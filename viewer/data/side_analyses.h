/* The analyses behind the tabs that show what `pagein calls`, `footprint` and `order` would. */
#pragma once

#include "lib/analysis/footprint/footprint.h"
#include "viewer/data/side_replay.h"

/* The answer of this analysis is a PgCallProfile. */
extern const SideAnalysis call_graph_analysis;

/* The answer of this analysis is a GPtrArray of PgWaste. */
extern const SideAnalysis wastes_analysis;

typedef struct {
    PgFootprint *footprint;
    GPtrArray
        *paths; /* These are the PgUsedPath of the chosen processes, in the order of a tree. */
} UsedFiles;

/* The answer of this analysis is a UsedFiles, which comes from the recording alone. */
extern const SideAnalysis used_files_analysis;
