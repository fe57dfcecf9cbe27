/* How page events change pages, frames and slots. Only the model calls these. */
#pragma once

#include "model/model.h"

void pg_paging_init(PgModel *model);
void pg_paging_clear(PgModel *model);

void pg_paging_set_layout(PgModel *model, const Pagein__MemoryLayout *layout);
void pg_paging_set_swap_device(PgModel *model, const Pagein__SwapDevice *device);

/* `process` is NULL for an event that belongs to no address space. */
void pg_paging_apply(PgModel *model, PgProcess *process, const PgItem *item);

void pg_paging_prefetch(const PgModel *model, const PgProcess *process, const PgEvent *event);

void pg_paging_forget(PgModel *model, PgProcess *process, uint64_t start, uint64_t size_bytes);
void pg_paging_remap(PgModel *model, PgProcess *process, const Pagein__Remap *remap);

/* Gives a new child the pages that fork copies. */
void pg_paging_inherit(PgModel *model, PgProcess *child, const PgProcess *parent);

/*
 * Its frames and slots lose their owner; its pages stay as they were, to be looked at. But a child
 * that was forked only to exec keeps just the surroundings of those that it used.
 */
void pg_paging_end_process(PgModel *model, PgProcess *process);
