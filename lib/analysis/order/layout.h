/* The pages that a run's bytes lie on: as the file is linked, and as an order would have it. */
#pragma once

#include "lib/analysis/order/order.h"

#define PG_LAYOUT_PAGE_BYTES 4096

typedef struct {
    uint64_t index; /* linked address / PG_LAYOUT_PAGE_BYTES */
    uint32_t used_bytes;
} PgUsedPage;

/* Where everything in one area will lie. */
typedef struct PgLayout PgLayout;

/* Returns a new layout of an area, as the linker would make it from the order. */
PgLayout *pg_layout_predict(const PgLinkOrder *order, PgArea area);
void pg_layout_free(PgLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgLayout, pg_layout_free)

/*
 * Returns a new array of PgUsedPage, sorted by index. It has the pages of an area that hold any
 * part of `spans`, which must have been merged. If `layout` is NULL, everything stays where it was
 * linked.
 */
GArray *pg_layout_pages(const PgLayout *layout, const PgPieces *pieces, PgArea area,
                        const GArray *spans);

uint64_t pg_pages_used_bytes(const GArray *pages);

/* Returns how many pages of an area the loader writes to. */
uint64_t pg_layout_relocated_pages(const PgPieces *pieces, PgArea area);
