/* The findings about evicted pages: cache pressure, memory pressure, and the limits of cgroups. */
#pragma once

#include "lib/analysis/findings/draft.h"
#include "lib/analysis/findings/evictions.h"

/* Drafts the findings that come of the whole machine's reclaim, and its stalls. */
void pg_pressure_draft(PgDraft *draft);

/* Drafts the findings that come of the limits of cgroups. */
void pg_cgroup_limits_draft(PgDraft *draft);

/* ---- What those two share ---- */

/*
 * Adds a finding for the waits in `account`, which came of `charge`, and gives it its first
 * sentence. It begins at `onset_ns` if the first harmful eviction followed soon. Returns NULL if
 * the waits do not matter.
 */
PgFinding *pg_pressure_begin(PgDraft *draft, PgFindingKind kind, const PgCharge *charge,
                             const PgAccount *account, uint64_t onset_ns);

/* Returns what a suspect did, such as "reading /data/backup.tar" or "growing by 110 MiB". */
const char *pg_pressure_say_deed(PgDraft *draft, const PgSuspect *suspect);

/* Returns the culprit that a suspect stands for. It borrows its strings. */
PgCulprit pg_pressure_culprit(const PgDraft *draft, const PgSuspect *suspect);
