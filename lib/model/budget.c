#include "lib/model/budget.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/recording/batch_reader.h"

#define FRAME_OVERHEAD_BYTES 32
#define DECODED_BYTES_PER_STEP 4
#define WAY_OUT "; to allow more, set PAGEIN_MEMORY_LIMIT to a number of MiB"

void pg_budget_init(PgModel *model)
{
    const char *setting = g_getenv("PAGEIN_MEMORY_LIMIT");
    guint64 limit_mib;
    model->trusting =
        setting && g_ascii_string_to_unsigned(setting, 10, 1, UINT32_MAX, &limit_mib, NULL);
    model->limit_bytes = model->trusting ? limit_mib << 20 : PG_MODEL_DEFAULT_LIMIT_BYTES;
}

void pg_budget_add_input(PgModel *model, ProtobufCBinaryData body)
{
    model->input_bytes += body.len + FRAME_OVERHEAD_BYTES;
    model->step_count += pg_batch_body_size(body) / DECODED_BYTES_PER_STEP;
}

gboolean pg_budget_check(const PgModel *model, GError **error)
{
    uint64_t used_bytes = model->used_bytes + MAX(model->observer_bytes, 0);
    if (used_bytes > model->limit_bytes)
        return pg_fail(error, PG_ERROR_LIMIT,
                       "its pages and mappings pass the limit of %" PRIu64 " MiB of memory" WAY_OUT,
                       model->limit_bytes >> 20);
    if (model->is_overdrawn)
        return pg_fail(error, PG_ERROR_LIMIT,
                       "the pages that its processes share pass the limit of memory" WAY_OUT);
    /* Items that came from no frame were made by the program itself. */
    if (model->trusting || model->input_bytes == 0)
        return TRUE;
    if (used_bytes > PG_BASE_BUDGET_BYTES + model->input_bytes * PG_BUDGET_BYTES_PER_BYTE)
        return pg_fail(error, PG_ERROR_LIMIT,
                       "its first %" PRIu64 " bytes ask for over %" PRIu64
                       " MiB of memory, past the limit for their size" WAY_OUT,
                       model->input_bytes, used_bytes >> 20);
    if (model->step_count > PG_BASE_BUDGET_STEPS + model->input_bytes * PG_BUDGET_STEPS_PER_BYTE)
        return pg_fail(error, PG_ERROR_LIMIT,
                       "its first %" PRIu64 " bytes ask for over %" PRIu64
                       " million steps of work, past the limit for their size" WAY_OUT,
                       model->input_bytes, model->step_count / 1000000);
    return TRUE;
}

gboolean pg_budget_allows_more(PgModel *model)
{
    model->is_overdrawn = !pg_budget_check(model, NULL);
    return !model->is_overdrawn;
}

void pg_budget_charge_space(PgModel *model, PgProcess *process)
{
    uint64_t bytes = pg_address_space_bytes(process->mappings);
    uint64_t steps = pg_address_space_step_count(process->mappings);
    model->used_bytes += bytes - process->charged_mapping_bytes;
    model->step_count += (steps - process->charged_mapping_steps) * PG_REGION_STEPS;
    process->charged_mapping_bytes = bytes;
    process->charged_mapping_steps = steps;
}
