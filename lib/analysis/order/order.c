#include "lib/analysis/order/order.h"

#include <string.h>

#include "lib/analysis/order/likely.h"
#include "lib/analysis/order/merge.h"

gboolean pg_piece_is_startup(const PgPieces *pieces, const PgPiece *piece)
{
    const char *name = pg_piece_name(pieces, piece, 0);
    return g_str_has_prefix(name, "_GLOBAL__sub_I") ||
           g_str_has_prefix(name, "__cxx_global_var_init") || strcmp(name, "main") == 0;
}

gboolean pg_name_is_plain(const char *name)
{
    for (const char *at = name; *at; at++)
        if (g_ascii_iscntrl(*at) || strchr(" \"#*?[\\", *at))
            return FALSE;
    return TRUE;
}

gboolean pg_order_goes_last(PgLinker linker, PgArea area)
{
    /* What GNU ld inserts before a section joins the segment before that, where constants would
     * be executable and variables read-only. gold gives no choice. */
    return linker == PG_LINKER_GOLD ||
           (linker == PG_LINKER_BFD && area != PG_AREA_TEXT && area != PG_AREA_BSS);
}

gboolean pg_order_lacks_sections(const PgLinkOrder *order)
{
    return order->joined_count > order->wanted[PG_AREA_TEXT]->len / 2;
}

static GArray *list_first_uses(const PgPieces *pieces, const PgUsedFile *usage, PgArea area)
{
    GArray *sequence = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree guint8 *seen = g_new0(guint8, pieces->pieces->len);
    for (guint i = 0; i < usage->spans->len; i++) {
        const PgSpan *span = &g_array_index(usage->spans, PgSpan, i);
        for (uint32_t k = pg_pieces_search(pieces, span->address); k < pieces->pieces->len; k++) {
            const PgPiece *piece = pg_piece(pieces, k);
            if (piece->address >= span->address + span->size_bytes)
                break;
            if (piece->area == area && !seen[k])
                g_array_append_val(sequence, k);
            seen[k] = TRUE;
        }
    }
    return sequence;
}

static GArray *find_wanted(const PgLinkOrder *order, PgArea area)
{
    g_autoptr(GPtrArray) sequences = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < order->usages->len; i++) {
        const PgUsedFile *usage = order->usages->pdata[i];
        if (area == PG_AREA_TEXT || (usage->knows_data && order->linker != PG_LINKER_BOLT))
            g_ptr_array_add(sequences, list_first_uses(order->pieces, usage, area));
    }
    return pg_merge_sequences(sequences, order->pieces->pieces->len);
}

static gboolean follows_in_section(const PgPieces *pieces, uint32_t index)
{
    return index > 0 && index < pieces->pieces->len &&
           pg_piece(pieces, index)->seam == PG_SEAM_JOINED;
}

static gboolean shares_section(const PgPieces *pieces, uint32_t index)
{
    return follows_in_section(pieces, index) || follows_in_section(pieces, index + 1);
}

/*
 * lld finds a section by any symbol in it. The other linkers go by the section's name, so they can
 * move only a piece that has a section named after it.
 */
static gboolean can_move(const PgLinkOrder *order, uint32_t index)
{
    const PgPiece *piece = pg_piece(order->pieces, index);
    const char *name = pg_piece_name(order->pieces, piece, 0);
    if (!pg_name_is_plain(name))
        return FALSE;
    if (piece->area != PG_AREA_TEXT)
        return !order->pieces->lacks_data_sections && !pg_order_lacks_sections(order);
    if (order->linker == PG_LINKER_LLD || order->linker == PG_LINKER_BOLT ||
        pg_piece_is_startup(order->pieces, piece))
        return TRUE;
    return !shares_section(order->pieces, index) && !piece->sizeless && strcmp(name, "_start") != 0;
}

static void move_section(PgLinkOrder *order, uint32_t index, guint8 *taken)
{
    if (taken[index] || !can_move(order, index))
        return;
    gboolean whole = order->linker == PG_LINKER_LLD;
    while (whole && follows_in_section(order->pieces, index) && !taken[index - 1])
        index--;
    do {
        taken[index] = TRUE;
        g_array_append_val(order->moved[pg_piece(order->pieces, index)->area], index);
    } while (whole && follows_in_section(order->pieces, ++index) && !taken[index]);
}

static void move_with_namesakes(PgLinkOrder *order, uint32_t index, guint8 *taken, guint8 *named)
{
    move_section(order, index, taken);
    const PgPiece *piece = pg_piece(order->pieces, index);
    const PgPieceName *names = (const PgPieceName *)order->pieces->names->data;
    for (uint32_t i = 0; order->linker != PG_LINKER_BOLT && i < piece->name_count; i++) {
        for (uint32_t k = piece->first_name + i; !named[k]; k = names[k].next_namesake) {
            named[k] = TRUE;
            if (pg_piece(order->pieces, names[k].piece)->area == piece->area)
                move_section(order, names[k].piece, taken);
        }
    }
}

static void count_functions(PgLinkOrder *order)
{
    const GArray *wanted = order->wanted[PG_AREA_TEXT];
    for (guint i = 0; i < wanted->len; i++) {
        uint32_t index = g_array_index(wanted, uint32_t, i);
        const PgPiece *piece = pg_piece(order->pieces, index);
        order->function_bytes += piece->size_bytes;
        /* The C runtime's few functions and the constructors share sections in every build. */
        if (piece->sizeless || pg_piece_is_startup(order->pieces, piece))
            continue;
        if (shares_section(order->pieces, index))
            order->joined_count++;
        else if (piece->seam == PG_SEAM_UNKNOWN)
            order->unknown_count++;
    }
}

static void count_namesakes(PgLinkOrder *order, const guint8 *named)
{
    const GArray *wanted = order->wanted[PG_AREA_TEXT];
    g_autofree guint8 *counted = g_new0(guint8, order->pieces->pieces->len);
    for (guint i = 0; i < wanted->len; i++)
        counted[g_array_index(wanted, uint32_t, i)] = TRUE;
    for (guint i = 0; i < order->pieces->names->len; i++) {
        uint32_t index = g_array_index(order->pieces->names, PgPieceName, i).piece;
        if (named[i] && !counted[index] && pg_piece(order->pieces, index)->area == PG_AREA_TEXT) {
            counted[index] = TRUE;
            order->namesake_count++;
        }
    }
}

static gboolean is_renamed(const PgPieces *pieces, uint32_t index)
{
    const PgPiece *piece = pg_piece(pieces, index);
    for (uint32_t i = 0; i < piece->name_count; i++)
        if (g_array_index(pieces->names, PgPieceName, piece->first_name + i).pattern)
            return TRUE;
    return FALSE;
}

/* lld takes the renamed functions from a script, which puts them before the others. */
static void count_renamed(PgLinkOrder *order)
{
    GArray *moved = order->moved[PG_AREA_TEXT];
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    gboolean go_first = order->linker == PG_LINKER_LLD;
    for (guint i = 0; i < moved->len; i++) {
        uint32_t index = g_array_index(moved, uint32_t, i);
        if (!is_renamed(order->pieces, index))
            g_array_append_val(others, index);
        else if (go_first)
            g_array_index(moved, uint32_t, order->renamed_count++) = index;
        else
            order->renamed_count++;
    }
    if (go_first)
        g_array_append_vals(g_array_set_size(moved, order->renamed_count), others->data,
                            others->len);
}

PgLinkOrder *pg_order_new(const PgPieces *pieces, const GPtrArray *usages, PgLinker linker,
                          const GArray *calls)
{
    PgLinkOrder *order = g_new0(PgLinkOrder, 1);
    *order = (PgLinkOrder){.pieces = pieces, .usages = usages, .linker = linker};
    for (guint i = 0; i < usages->len; i++) {
        const PgUsedFile *usage = usages->pdata[i];
        order->only_starts |= usage->only_starts;
        order->knows_data |= usage->knows_data;
    }
    for (PgArea area = 0; area < PG_AREA_COUNT; area++) {
        order->wanted[area] = find_wanted(order, area);
        order->moved[area] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    }
    count_functions(order);

    g_autofree guint8 *taken = g_new0(guint8, pieces->pieces->len);
    g_autofree guint8 *named = g_new0(guint8, pieces->names->len);
    for (PgArea area = 0; area < PG_AREA_COUNT; area++)
        for (guint i = 0; i < order->wanted[area]->len; i++)
            move_with_namesakes(order, g_array_index(order->wanted[area], uint32_t, i), taken,
                                named);
    count_namesakes(order, named);

    order->likely = calls ? pg_likely_functions(pieces, order->wanted[PG_AREA_TEXT], calls)
                          : g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < order->likely->len; i++)
        move_with_namesakes(order, g_array_index(order->likely, uint32_t, i), taken, named);
    count_renamed(order);
    return order;
}

void pg_order_free(PgLinkOrder *order)
{
    for (PgArea area = 0; area < PG_AREA_COUNT; area++) {
        g_array_unref(order->wanted[area]);
        g_array_unref(order->moved[area]);
    }
    g_array_unref(order->likely);
    g_free(order);
}
