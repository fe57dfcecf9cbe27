/* The order to ask a linker for, and what the linker will make of it. */
#pragma once

#include "lib/analysis/order/used_bytes.h"

typedef enum {
    PG_LINKER_LLD,
    PG_LINKER_GOLD,
    PG_LINKER_BFD,
    PG_LINKER_MOLD,
    PG_LINKER_BOLT,
    PG_LINKER_COUNT
} PgLinker;

/* Read the fields freely. It borrows `pieces` and `usages`. */
typedef struct {
    const PgPieces *pieces;
    const GPtrArray *usages; /* a PgUsedFile for each run */
    PgLinker linker;
    /* Some run has only the entries of functions, so it is not known which blocks are cold. */
    gboolean only_starts;
    gboolean knows_data; /* At least one run says which bytes of data it used. */

    /*
     * Both hold indices of pieces, as uint32_t. `wanted` has the pieces that the runs used. `moved`
     * lacks those that the linker cannot take out of their section, and adds the unused ones that
     * come along with a section or a name.
     */
    GArray *wanted[PG_AREA_COUNT];
    GArray *moved[PG_AREA_COUNT];
    GArray *likely; /* functions that no run used, to follow the wanted ones */

    uint32_t renamed_count; /* how many of the moved functions have a name with a pattern */

    /* The remaining fields describe the wanted functions. */
    uint64_t function_bytes;
    uint32_t joined_count;   /* how many share a section with another function */
    uint32_t unknown_count;  /* how many may or may not share a section */
    uint32_t namesake_count; /* how many unused functions have the name of a wanted one */
} PgLinkOrder;

/*
 * Returns a new order. If `calls`, an array of PgDirectCall, is not NULL, the order includes the
 * functions that are likely to run too.
 */
PgLinkOrder *pg_order_new(const PgPieces *pieces, const GPtrArray *usages, PgLinker linker,
                          const GArray *calls);
void pg_order_free(PgLinkOrder *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgLinkOrder, pg_order_free)

/* Tells whether most of the wanted functions lack a section of their own. */
gboolean pg_order_lacks_sections(const PgLinkOrder *order);

/*
 * Tells whether the linker puts the ordered pieces after the rest of an area, rather than before.
 */
gboolean pg_order_goes_last(PgLinker linker, PgArea area);

/* Tells whether compilers put this function in .text.startup, if it has no section of its own. */
gboolean pg_piece_is_startup(const PgPieces *pieces, const PgPiece *piece);

/* Tells whether a name can stand in an order file, where some characters have other meanings. */
gboolean pg_name_is_plain(const char *name);
