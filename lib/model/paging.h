/* How page events change pages, frames and slots. Only the model calls these. */
#pragma once

#include "lib/model/model.h"

void pg_paging_init(PgModel *model);
void pg_paging_clear(PgModel *model);

void pg_paging_set_layout(PgModel *model, const Pagein__MemoryLayout *layout);
void pg_paging_set_swap_device(PgModel *model, const Pagein__SwapDevice *device);

/* Applies a page event. `process` is NULL if the event belongs to no address space. */
void pg_paging_apply(PgModel *model, PgProcess *process, const PgItem *item);

void pg_paging_prefetch(const PgModel *model, const PgProcess *process, const PgEvent *event);
