#include "lib/analysis/order/likely.h"

/*
 * A function's doubt adds up from three things: the calls that lead to it from what ran; whether
 * it was linked next to any of that, and so is likely of the same source file; and its size, as a
 * large one takes the room of many.
 */
#define FARTHEST_CALLS 3 /* also stands for no way at all, as to a virtual function */
#define NEAR_BYTES 8192
#define DOUBT_OF_FAR 2
#define LARGE_BYTES 2048
#define HUGE_BYTES 8192
#define MOST_DOUBT 3

/* By piece; 0 for what ran. */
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
