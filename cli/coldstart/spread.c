#include "cli/coldstart/spread.h"

#include "lib/base/compare.h"

#define RESAMPLE_COUNT 2000
#define FEWEST_FOR_INTERVAL 5

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return PG_COMPARE(a, b);
}

static double quantile(const GArray *sorted, double share)
{
    double place = share * (sorted->len - 1);
    guint below = (guint)place;
    double low = g_array_index(sorted, double, below);
    double high = g_array_index(sorted, double, MIN(below + 1, sorted->len - 1));
    return low + (high - low) * (place - below);
}

PgSpread pg_spread_of(const GArray *values)
{
    g_autoptr(GArray) sorted = g_array_copy((GArray *)values);
    g_array_sort(sorted, compare_doubles);
    return (PgSpread){quantile(sorted, 0), quantile(sorted, 0.25), quantile(sorted, 0.5),
                      quantile(sorted, 0.75), quantile(sorted, 1)};
}

static double resampled_median(const GArray *values, GRand *random)
{
    g_autoptr(GArray) sample = g_array_sized_new(FALSE, FALSE, sizeof(double), values->len);
    for (guint i = 0; i < values->len; i++)
        g_array_append_val(sample,
                           g_array_index(values, double, g_rand_int_range(random, 0, values->len)));
    g_array_sort(sample, compare_doubles);
    return quantile(sample, 0.5);
}

PgRatio pg_ratio_of(const GArray *values, const GArray *baseline)
{
    PgRatio ratio = {.value = pg_spread_of(values).median / pg_spread_of(baseline).median};
    if (MIN(values->len, baseline->len) < FEWEST_FOR_INTERVAL)
        return ratio;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) ratios = g_array_new(FALSE, FALSE, sizeof(double));
    for (int i = 0; i < RESAMPLE_COUNT; i++) {
        double one = resampled_median(values, random);
        one /= resampled_median(baseline, random);
        g_array_append_val(ratios, one);
    }
    g_array_sort(ratios, compare_doubles);
    ratio.has_interval = TRUE;
    ratio.low = quantile(ratios, 0.025);
    ratio.high = quantile(ratios, 0.975);
    return ratio;
}
