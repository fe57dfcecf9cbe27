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
    gboolean only_starts; /* of any run, so that it is not known which blocks are cold */
    gboolean knows_data;  /* of any run */

    /* Indices of pieces, as uint32_t. `moved` lacks those that the linker cannot take out of their
     * section, and has the unused ones that come along with a section or a name. */
    GArray *wanted[PG_AREA_COUNT];
    GArray *moved[PG_AREA_COUNT];
    GArray *likely; /* functions that no run used, to follow the wanted ones */

    uint32_t renamed_count; /* of the moved functions, those whose names have a pattern */

    /* Of the wanted functions. */
    uint64_t function_bytes;
    uint32_t joined_count;   /* share a section with another */
    uint32_t unknown_count;  /* may do so */
    uint32_t namesake_count; /* unused functions that have their names */
} PgLinkOrder;

/* Given `calls`, an array of PgDirectCall, it has the likely functions too. */
PgLinkOrder *pg_order_new(const PgPieces *pieces, const GPtrArray *usages, PgLinker linker,
                          const GArray *calls);
void pg_order_free(PgLinkOrder *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgLinkOrder, pg_order_free)

/* Whether most of the wanted functions lack a section of their own. */
gboolean pg_order_lacks_sections(const PgLinkOrder *order);

/* Whether the ordered pieces of an area follow the rest of it, rather than lead it. */
gboolean pg_order_goes_last(PgLinker linker, PgArea area);

/* Whether compilers put this function in .text.startup, if it has no section of its own. */
gboolean pg_piece_is_startup(const PgPieces *pieces, const PgPiece *piece);

/* Whether a name can stand in an order file, where some characters would mean something else. */
gboolean pg_name_is_plain(const char *name);
