/*
 * Keeps a replay's memory and work in proportion to its input, since a few compressed bytes can
 * describe any number of pages, forks or remaps. PAGEIN_MEMORY_LIMIT, in MiB, replaces all of this
 * with one fixed limit.
 */
#pragma once

#include "lib/model/model.h"

/*
 * A replay may take a base amount of memory and of work, and a further amount of each for every
 * byte of the frames that it has read.
 */
#define PG_BASE_BUDGET_BYTES (UINT64_C(256) << 20)
#define PG_BUDGET_BYTES_PER_BYTE UINT64_C(16384)
#define PG_BASE_BUDGET_STEPS (UINT64_C(1) << 25)
#define PG_BUDGET_STEPS_PER_BYTE UINT64_C(2048)

/* These are estimates of the memory and the work that each thing costs. */
#define PG_PROCESS_COST_BYTES 1024
#define PG_FILE_COST_BYTES 256
#define PG_NOTE_COST_BYTES 128
#define PG_NOTE_STEPS 8
#define PG_REGION_STEPS 8

void pg_budget_init(PgModel *model);

/*
 * Raises the budget for the body of a batch or of a checkpoint's part, and charges for decoding it.
 */
void pg_budget_add_input(PgModel *model, ProtobufCBinaryData body);

/* Fails with PG_ERROR_LIMIT once the budget is spent. */
gboolean pg_budget_check(const PgModel *model, GError **error);

/*
 * Tells whether the budget allows more of some work whose size the current item does not bound.
 * Once this has returned FALSE, the work is left undone, so every later pg_budget_check() fails.
 */
gboolean pg_budget_allows_more(PgModel *model);

/* Charges for what a process's mappings have taken since the last call. */
void pg_budget_charge_space(PgModel *model, PgProcess *process);

/* Tells quickly that pg_budget_check() would pass, because even the base has not been spent. */
static inline gboolean pg_budget_is_ample(const PgModel *model)
{
    uint64_t used_bytes = model->used_bytes + MAX(model->observer_bytes, 0);
    return used_bytes <= MIN(model->limit_bytes, PG_BASE_BUDGET_BYTES) &&
           model->step_count <= PG_BASE_BUDGET_STEPS && !model->is_overdrawn;
}
