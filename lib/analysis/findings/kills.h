/* Kills for want of memory, with what had grown before each. */
#pragma once

#include "lib/analysis/findings/draft.h"

typedef struct PgKills PgKills;

PgKills *pg_kills_new(void);
void pg_kills_free(PgKills *kills);

/* Takes a Kill note of the actor's process. */
void pg_kills_observe(PgInquiry *inquiry, PgActor *actor, const Pagein__Kill *note);

/* Takes the end of a process. In a run without Kill notes, that may be all that shows of a kill. */
void pg_kills_see_end(PgInquiry *inquiry, PgActor *actor);

void pg_kills_draft(PgDraft *draft);
