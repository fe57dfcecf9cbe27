/* Each file's wasted code. */
#pragma once

#include "analysis/waste.h"
#include "data/side_replay.h"

/* Its result is a GPtrArray of PgWaste. */
extern const SideAnalysis wastes_analysis;
