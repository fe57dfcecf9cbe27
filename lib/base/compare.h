/* Macros that compare numbers, and that search among sorted elements. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Gives -1, 0 or 1, as a function for sorting must. Chain several with `?:` to break ties. */
#define PG_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * Searches by halves for the first `index` below `count` of which `condition` is true, and gives
 * `count` if there is none. Once the condition is true, it must be true of every later index.
 */
#define PG_FIRST_WHERE(index, count, condition)                                                    \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t index = low_ + (high_ - low_) / 2;                                              \
            if (condition)                                                                         \
                high_ = index;                                                                     \
            else                                                                                   \
                low_ = (index) + 1;                                                                \
        }                                                                                          \
        low_;                                                                                      \
    })
