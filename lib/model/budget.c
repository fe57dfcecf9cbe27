#include "model/budget.h"

#include <inttypes.h>
#include <string.h>

#include "stream/batch_reader.h"
#include "stream/error.h"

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

PgSpaceTally pg_budget_tally(const PgProcess *process)
{
    return (PgSpaceTally){pg_address_space_history(process->mappings)->len,
                          pg_address_space_region_count(process->mappings),
                          pg_address_space_step_count(process->mappings)};
}

void pg_budget_charge_space(PgModel *model, const PgProcess *process, PgSpaceTally before)
{
    PgSpaceTally after = pg_budget_tally(process);
    const GPtrArray *history = pg_address_space_history(process->mappings);
    for (guint i = before.mapping_count; i < after.mapping_count; i++) {
        const PgMapping *mapping = g_ptr_array_index(history, i);
        model->used_bytes += PG_MAPPING_COST_BYTES + (mapping->name ? strlen(mapping->name) : 0);
    }
    model->used_bytes += after.region_count * PG_REGION_COST_BYTES;
    model->used_bytes -= before.region_count * PG_REGION_COST_BYTES;
    model->step_count += (after.step_count - before.step_count) * PG_REGION_STEPS;
}
