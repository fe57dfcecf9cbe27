/*
 * A run with counted faults has no pages, so what a process has gained and given up comes from its
 * Size notes. Its counted faults then say whether that was churn, and what it has copied.
 */
#pragma once

#include "lib/analysis/findings/inquiry.h"

void pg_counted_see_size(PgInquiry *inquiry, PgActor *actor, const Pagein__Size *note);

/* Takes counted minor faults that did not come from swap. */
void pg_counted_see_faults(PgInquiry *inquiry, const PgFault *faults);
