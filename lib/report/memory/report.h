/* The document of `pagein memory`. docs/reference/memory.md lists its fields. */
#pragma once

#include "lib/analysis/memory/study.h"
#include "lib/model/gaps.h"
#include "lib/report/document.h"

/*
 * Puts the whole report. `limits` has the uint64_t limits for which to predict refaults. If it is
 * empty, the report chooses some.
 */
void pg_put_memory(PgDocument *document, const PgMemoryAnswer *answer, const GArray *limits,
                   const PgGaps *gaps);

/*
 * Puts the cells of a row that name an owner. People see its label, with its nearest callers under
 * it, and programs get all its frames. `owner_count` is the number of stacks that the row stands
 * for.
 */
void pg_put_owner(PgDocument *document, const PgMemoryOwner *owner, guint owner_count);
