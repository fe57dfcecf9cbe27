/* The stalls that no eviction explains: compaction, throttling, and the address space's lock. */
#pragma once

#include "lib/analysis/findings/draft.h"

typedef struct PgStalls PgStalls;

PgStalls *pg_stalls_new(void);
void pg_stalls_free(PgStalls *stalls);

/* Charges the wait of a Stall note of one of those three kinds. */
void pg_stalls_charge(PgInquiry *inquiry, const PgWait *wait, const Pagein__Stall *note);

void pg_stalls_draft(PgDraft *draft);
