/* A call profile in the format of callgrind, for callgrind_annotate and KCachegrind. */
#pragma once

#include "lib/analysis/calls/calls.h"

void pg_callgrind_append(GString *out, const PgCallProfile *profile,
                         const Pagein__RunHeader *header);
