/* Comparing numbers, and finding one among sorted elements. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Gives -1, 0 or 1, as a function for sorting must. Chain several with `?:` to break ties. */
#define PG_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * Returns how many elements have a key of at most `limit`. Each element is `element_bytes` long,
 * and has its key, a uint64_t, at `key_offset`. The keys must not fall.
 */
static inline size_t pg_count_up_to(const void *elements, size_t count, size_t element_bytes,
                                    size_t key_offset, uint64_t limit)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (G_STRUCT_MEMBER(uint64_t, elements, middle * element_bytes + key_offset) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Does the same for a GArray of `Type`, whose key is `member`. */
#define PG_ARRAY_COUNT_UP_TO(array, Type, member, limit)                                           \
    pg_count_up_to((array)->data, (array)->len, sizeof(Type), offsetof(Type, member), limit)
