/* The analysis behind `pagein calls`. Its result is a PgCallProfile. */
#pragma once

#include "analysis/calls.h"
#include "data/side_replay.h"

extern const SideAnalysis call_graph_analysis;
