/* How notes change whole ranges of a process's pages. Only the model calls these. */
#pragma once

#include "lib/model/model.h"

/* Makes a range's pages fresh again. The blocks that an allocator has there stay. */
void pg_page_ranges_forget(PgModel *model, PgProcess *process, uint64_t start, uint64_t size_bytes);

/* Forgets all about a range whose mapping is about to go. */
void pg_page_ranges_unmap(PgModel *model, PgProcess *process, uint64_t start, uint64_t size_bytes);

void pg_page_ranges_remap(PgModel *model, PgProcess *process, const Pagein__Remap *remap);

/*
 * Ends the process, which then no longer owns its frames and slots. The pages that it inherited and
 * never used are dropped. Its other pages stay as they were, so that they can be looked at.
 */
void pg_page_ranges_end_process(PgModel *model, PgProcess *process);

/* Ends every loan and alias, by putting each page where it belongs. */
void pg_page_ranges_settle(PgModel *model);
