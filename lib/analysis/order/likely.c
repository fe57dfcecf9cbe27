#include "lib/analysis/order/likely.h"

/*
 * The less likely a function is to run, the more doubt it gets. Doubt adds up from three things.
 * The first is the number of calls that lead to the function from code that ran. The second is
 * whether it was linked far from all such code, and so probably comes from another source file. The
 * third is its size, since a large function takes the room of many.
 */
/* This depth also stands for a function that no direct call reaches, such as a virtual one. */
#define FARTHEST_CALLS 3
#define NEAR_BYTES 8192
#define DOUBT_OF_FAR 2
#define LARGE_BYTES 2048
#define HUGE_BYTES 8192
#define MOST_DOUBT 3

/* Returns a new array of how many calls each piece is from code that ran. That is 0 if it ran. */
static guint8 *count_calls(const PgPieces *pieces, const GArray *ran, const GArray *calls)
{
    guint8 *depths = g_new(guint8, pieces->pieces->len);
    for (guint i = 0; i < pieces->pieces->len; i++)
        depths[i] = FARTHEST_CALLS;
    for (guint i = 0; i < ran->len; i++)
        depths[g_array_index(ran, uint32_t, i)] = 0;
    for (guint8 depth = 1; depth < FARTHEST_CALLS; depth++) {
        for (guint i = 0; i < calls->len; i++) {
            PgDirectCall call = g_array_index(calls, PgDirectCall, i);
            if (depths[call.caller] == depth - 1)
                depths[call.callee] = MIN(depths[call.callee], depth);
        }
    }
    return depths;
}

static guint8 *find_near(const PgPieces *pieces, const GArray *ran)
{
    guint8 *is_near = g_new0(guint8, pieces->pieces->len);
    for (guint i = 0; i < ran->len; i++) {
        uint64_t address = pg_piece(pieces, g_array_index(ran, uint32_t, i))->address;
        for (guint k = pg_pieces_search(pieces, address - MIN(address, NEAR_BYTES));
             k < pieces->pieces->len && pg_piece(pieces, k)->address <= address + NEAR_BYTES; k++)
            is_near[k] = TRUE;
    }
    return is_near;
}

GArray *pg_likely_functions(const PgPieces *pieces, const GArray *ran, const GArray *calls)
{
    g_autofree guint8 *depths = count_calls(pieces, ran, calls);
    g_autofree guint8 *is_near = find_near(pieces, ran);
    GArray *likely = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (int doubt = 1; doubt <= MOST_DOUBT; doubt++) {
        for (uint32_t i = 0; i < pieces->pieces->len; i++) {
            const PgPiece *piece = pg_piece(pieces, i);
            int own_doubt = depths[i] + (is_near[i] ? 0 : DOUBT_OF_FAR) +
                            (piece->size_bytes > LARGE_BYTES) + (piece->size_bytes > HUGE_BYTES);
            if (own_doubt == doubt && depths[i] && piece->area == PG_AREA_TEXT && !piece->sizeless)
                g_array_append_val(likely, i);
        }
    }
    return likely;
}
