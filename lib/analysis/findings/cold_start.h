/* Programs that start slowly, because their files are not in the page cache. */
#pragma once

#include "lib/analysis/findings/draft.h"

/* Tells the part that an actor's process has just started. */
void pg_cold_start_begin(PgActor *actor, uint64_t time_ns);

/* Charges a first read to the start of its process, if it belongs to that. */
void pg_cold_start_charge(PgInquiry *inquiry, const PgWait *wait, gboolean is_fault);

void pg_cold_start_draft(PgDraft *draft);
