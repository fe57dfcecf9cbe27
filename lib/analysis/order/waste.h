/* Each file's code that came in with a touched page but never ran, from a recording alone. */
#pragma once

#include "lib/analysis/order/layout.h"

typedef struct {
    char *path;
    PgSpan code;    /* the file's executable segments */
    GArray *before; /* PgUsedPage, as linked */
    GArray *after;  /* PgUsedPage, with the named functions in the order in which they first ran */
    uint64_t used_bytes;
    uint64_t wasted_bytes;
} PgWaste;

/* Returns a new array that owns a PgWaste for each file whose code ran, the most wasteful first. */
GPtrArray *pg_waste_list(const PgUsedBytes *used);
