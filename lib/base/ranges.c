#include "lib/base/ranges.h"

#include <stdlib.h>

#include "lib/base/compare.h"

void pg_ranges_clear(PgRanges *ranges)
{
    g_free(ranges->all);
    *ranges = (PgRanges){0};
}

static int compare_starts(const void *one, const void *other)
{
    uint64_t a = ((const PgRange *)one)->start, b = ((const PgRange *)other)->start;
    return PG_COMPARE(a, b);
}

static gboolean extend_last(PgRanges *ranges, PgRange range)
{
    PgRange *last = ranges->count ? &ranges->all[ranges->count - 1] : NULL;
    if (!last || range.start < last->start || range.start > last->end)
        return FALSE;
    last->end = MAX(last->end, range.end);
    return TRUE;
}

void pg_ranges_tidy(PgRanges *ranges)
{
    size_t count = ranges->count;
    if (count < 2)
        return;
    qsort(ranges->all, count, sizeof *ranges->all, compare_starts);
    ranges->count = 1;
    for (size_t i = 1; i < count; i++)
        if (!extend_last(ranges, ranges->all[i]))
            ranges->all[ranges->count++] = ranges->all[i];
}

void pg_ranges_add(PgRanges *ranges, uint64_t start, uint64_t size_bytes)
{
    PgRange range = {start, start + MIN(size_bytes, UINT64_MAX - start)};
    if (range.end == start || extend_last(ranges, range))
        return;
    if (ranges->count == ranges->capacity) {
        pg_ranges_tidy(ranges);
        ranges->capacity = MAX(ranges->capacity, 2 * ranges->count + 1);
        ranges->all = g_renew(PgRange, ranges->all, ranges->capacity);
    }
    ranges->all[ranges->count++] = range;
}

void pg_ranges_add_all(PgRanges *ranges, const PgRanges *other)
{
    for (size_t i = 0; i < other->count; i++)
        pg_ranges_add(ranges, other->all[i].start, other->all[i].end - other->all[i].start);
}

uint64_t pg_ranges_count_bytes(PgRanges *ranges, uint64_t end)
{
    pg_ranges_tidy(ranges);
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < ranges->count; i++)
        total_bytes += MIN(ranges->all[i].end, end) - MIN(ranges->all[i].start, end);
    return total_bytes;
}
