#include "lib/export/profile.h"

#include "lib/analysis/flame/flame.h"

static PgAmount amount_of(PgSampleType type)
{
    static const PgAmount amounts[] = {PG_AMOUNT_RESIDENT, PG_AMOUNT_COLD, PG_AMOUNT_FREED,
                                       PG_AMOUNT_PINNED, PG_AMOUNT_COPIED};
    return amounts[type - PG_SAMPLE_TYPE_RESIDENT];
}

const char *pg_sample_type_name(PgSampleType type)
{
    return pg_sample_type_is_memory(type) ? pg_amount_name(amount_of(type))
                                          : pg_measure_name((PgMeasure)type);
}

gboolean pg_profile_has(const PgProfile *profile, PgSampleType type)
{
    return pg_sample_type_is_memory(type)
               ? profile->census && profile->census->knows[amount_of(type)]
               : pg_measure_suits((PgMeasure)type, profile->samples->model->header);
}

uint64_t pg_profile_sample_value(const PgProfile *profile, const PgSample *sample,
                                 PgSampleType type)
{
    return pg_sample_type_is_memory(type)
               ? 0
               : pg_measure_value((PgMeasure)type, profile->samples->model, &sample->counts);
}

uint64_t pg_profile_owner_value(const PgOwned *row, PgSampleType type)
{
    return pg_sample_type_is_memory(type) ? row->bytes[amount_of(type)] : 0;
}

gboolean pg_profile_counts_any(const PgProfile *profile, PgSampleType type)
{
    if (pg_sample_type_is_memory(type))
        return profile->census && profile->census->bytes[amount_of(type)];
    const GPtrArray *samples = profile->samples->samples;
    for (guint i = 0; i < samples->len; i++)
        if (pg_profile_sample_value(profile, samples->pdata[i], type))
            return TRUE;
    return FALSE;
}

GArray *pg_profile_owner_frames(const PgProfile *profile, const PgMemoryOwner *owner)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(PgStackFrame));
    for (uint32_t i = 0; i < owner->depth; i++) {
        const PgStackFrame *first = profile->samples->with_lines && i == owner->place_index
                                        ? owner->place
                                        : owner->frames[i];
        for (const PgStackFrame *frame = first; frame; frame = frame->inlined_in) {
            PgStackFrame alone = *frame;
            alone.line = frame == first ? frame->line : 0;
            alone.inlined_in = NULL;
            g_array_append_val(frames, alone);
        }
    }
    if (!owner->depth)
        g_array_append_val(frames, ((PgStackFrame){.label = owner->label}));
    if (pg_flame_trunk(owner->kind))
        g_array_append_val(frames, ((PgStackFrame){.label = pg_flame_trunk(owner->kind)}));
    return frames;
}
