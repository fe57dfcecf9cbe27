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
    gboolean has_interval; /* not with fewer than 5 measurements on a side */
    double low;            /* of the 95 % confidence interval */
    double high;
} PgRatio;

/* Both take arrays of at least one double. */
PgSpread pg_spread_of(const GArray *values);

/* The ratio of two medians of positive values. The same values always give the same interval. */
PgRatio pg_ratio_of(const GArray *values, const GArray *baseline);
