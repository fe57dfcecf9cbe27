/* Sums up repeated measurements, assuming nothing of their distribution. */
#pragma once

#include <glib.h>

typedef struct {
    double min;
    double lower_quartile;
    double median;
    double upper_quartile;
    double max;
} PgSpread;

typedef struct {
    double value;
    gboolean has_interval; /* This is FALSE if either side has fewer than 5 measurements. */
    double low;            /* `low` and `high` bound the 95% confidence interval. */
    double high;
} PgRatio;

/* Returns the extremes and quartiles of `values`, which must hold at least one double. */
PgSpread pg_spread_of(const GArray *values);

/*
 * Returns the median of `values` divided by the median of `baseline`. Each array must hold at least
 * one double, and all must be positive. The same values always give the same interval.
 */
PgRatio pg_ratio_of(const GArray *values, const GArray *baseline);
