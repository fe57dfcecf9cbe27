/* The pages that have to be copied, because a process writes to them while a fork shares them. */
#pragma once

#include "lib/analysis/findings/draft.h"

/* These tell the part that a child has been given its parent's pages, and that it has ended. */
void pg_copies_fork(PgActor *child);
void pg_copies_end(PgActor *child);

/* Charges a fault that has copied a page, if a fork explains it. Returns whether it does. */
gboolean pg_copies_charge(PgInquiry *inquiry, const PgWait *wait);

void pg_copies_draft(PgDraft *draft);
