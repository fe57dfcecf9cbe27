/* The pictures of a run's memory. Both functions put nothing into a document that has none. */
#pragma once

#include "lib/analysis/memory/study.h"
#include "lib/report/document.h"

/* Puts the owners over time, if the answer has a history, and the flame graph of their amounts. */
void pg_put_owner_pictures(PgDocument *document, const PgMemoryAnswer *answer);

/* Puts the curve of refaults under each limit, if the run predicts one. */
void pg_put_limit_picture(PgDocument *document, const PgMemoryAnswer *answer);
