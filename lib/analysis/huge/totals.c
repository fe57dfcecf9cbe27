#include "lib/analysis/huge/totals.h"

PgHugeLoad pg_huge_totals_peak(const PgHugeTotals *totals, PgHugeGroups groups)
{
    PgHugeLoad sum = {0};
    for (PgHugeGroup group = 0; group < PG_GROUP_COUNT; group++) {
        if (!(groups & 1U << group))
            continue;
        sum.used_bytes += totals->now[group].used_bytes;
        sum.predicted_bytes += totals->now[group].predicted_bytes;
        sum.refilled_bytes += totals->now[group].refilled_bytes;
    }
    PgHugeLoad peak = totals->peaks[groups];
    return (PgHugeLoad){MAX(peak.used_bytes, sum.used_bytes),
                        MAX(peak.predicted_bytes, sum.predicted_bytes),
                        MAX(peak.refilled_bytes, sum.refilled_bytes)};
}

static gboolean exceeds_anywhere(PgHugeLoad a, PgHugeLoad b)
{
    return a.used_bytes > b.used_bytes || a.predicted_bytes > b.predicted_bytes ||
           a.refilled_bytes > b.refilled_bytes;
}

void pg_huge_totals_change(PgHugeTotals *totals, PgHugeGroup group, PgHugeLoad before,
                           PgHugeLoad after)
{
    /* A peak can only lie between a rise and a fall, so most changes need not look for one. */
    if (totals->has_grown && exceeds_anywhere(before, after)) {
        for (PgHugeGroups groups = 1; groups < G_N_ELEMENTS(totals->peaks); groups++)
            totals->peaks[groups] = pg_huge_totals_peak(totals, groups);
        totals->has_grown = FALSE;
    }
    totals->has_grown |= exceeds_anywhere(after, before);
    totals->now[group].used_bytes += after.used_bytes - before.used_bytes;
    totals->now[group].predicted_bytes += after.predicted_bytes - before.predicted_bytes;
    totals->now[group].refilled_bytes += after.refilled_bytes - before.refilled_bytes;
    totals->clock++;
}
