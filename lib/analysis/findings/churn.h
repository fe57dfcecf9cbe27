/* Memory that a process gives back to the kernel, only to fault it in again. */
#pragma once

#include "lib/analysis/findings/draft.h"

/* Charges a fault that has brought `pages` of memory which the process had before and gave up. */
void pg_churn_charge(PgInquiry *inquiry, const PgWait *wait, uint64_t pages);

/* Does the same for counted faults, by what the actor's `swing` says. */
void pg_churn_charge_swing(PgInquiry *inquiry, const PgWait *wait, uint64_t pages);

/* Notes how a step has given up anonymous pages. */
void pg_churn_see_release(PgActor *actor, const PgStep *step, uint64_t pages);

void pg_churn_draft(PgDraft *draft);
