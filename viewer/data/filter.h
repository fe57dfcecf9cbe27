/* A choice of address spaces, which never changes once made. NULL chooses everything. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t bits; /* history_space_bit() of each */
    guint count;
    uint32_t spaces[]; /* in rising order */
} Filter;

/* NULL if `count` is 0. */
Filter *filter_new(const uint32_t *spaces, guint count);
Filter *filter_ref(Filter *filter);
void filter_unref(Filter *filter);

gboolean filter_passes(const Filter *filter, uint32_t space);
gboolean filter_equal(const Filter *a, const Filter *b);
