/* Turns the pieces of a union into the steps of a plan. */
#include <stdlib.h>

#include "lib/analysis/prefetch/pieces.h"
#include "lib/recording/first_reads.h"

/*
 * A gap of up to this many blocks is read too. That saves a request, and covers code that another
 * processor or another input runs beside what was recorded.
 */
#define MAX_GAP_BLOCKS 4

/* Tells whether the piece's blocks belong in the plan. */
static gboolean is_wanted(const PgPiece *piece)
{
    const PgNeededFile *file = piece->file;
    return !(piece->is_guess && file->knows_pages) &&
           (!piece->version_ns || piece->version_ns == file->modified_ns || file->is_changed);
}

/* Takes the pieces of all runs, versions and guesses together, so that each block is read once. */
static PgNeeds *join_wanted(const PgNeeds *all, PgNeedsDoubts *doubts)
{
    PgNeeds *joined = pg_needs_new();
    g_autoptr(GPtrArray) pieces = pg_needs_in_order(all);
    g_autoptr(GHashTable) guessed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pieces->len; i++) {
        PgPiece piece = *(PgPiece *)pieces->pdata[i];
        if (piece.file->was_replaced && !piece.file->is_changed)
            doubts->replaced_count += g_hash_table_add(replaced, piece.file);
        if (!is_wanted(&piece))
            continue;
        if (piece.is_guess) {
            doubts->whole_file_count += g_hash_table_add(guessed, piece.file);
            doubts->whole_bytes += __builtin_popcountll(piece.blocks) * PG_FILE_BLOCK_BYTES;
        }
        piece.is_guess = FALSE;
        piece.version_ns = 0;
        pg_needs_add_piece(joined, piece);
    }
    return joined;
}

static void add_ranges(PgFetchPlan *plan, const PgPiece *piece)
{
    uint64_t first = piece->index * PG_PIECE_BLOCKS;
    for (uint64_t left = piece->blocks; left;) {
        int start = __builtin_ctzll(left), end = start;
        for (; left && __builtin_ctzll(left) <= end + MAX_GAP_BLOCKS; left &= left - 1)
            end = __builtin_ctzll(left) + 1;
        pg_fetch_plan_add_range(plan, (PgRange){(first + start) * PG_FILE_BLOCK_BYTES,
                                                (first + end) * PG_FILE_BLOCK_BYTES});
    }
}

static void add_read(PgFetchPlan *plan, const PgPiece *piece, gboolean has_times)
{
    const PgNeededFile *needed = piece->file;
    const PgFetchStep *last = plan->step_count ? &plan->steps[plan->step_count - 1] : NULL;
    if (!last || last->action != PG_FETCH_READ || !g_str_equal(last->file->path, needed->path)) {
        PgFetchFile *file = pg_fetch_plan_add(plan, PG_FETCH_READ, needed->path);
        file->has_size = needed->has_size && !needed->is_changed;
        file->has_time = file->has_size && needed->modified_ns && has_times;
        file->size_bytes = file->has_size ? needed->size_bytes : 0;
        file->modified_ns = file->has_time ? needed->modified_ns : 0;
    }
    add_ranges(plan, piece);
}

PgNeedsDoubts pg_needs_make_plan(const PgNeeds *all, gboolean has_times, PgFetchPlan *plan)
{
    PgNeedsDoubts doubts = {0};
    g_autoptr(PgNeeds) joined = join_wanted(all, &doubts);
    g_autoptr(GPtrArray) pieces = pg_needs_in_order(joined);
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pieces->len; i++) {
        const PgPiece *piece = pieces->pdata[i];
        const PgPiece *next = i + 1 < pieces->len ? pieces->pdata[i + 1] : NULL;
        gboolean is_new = g_hash_table_add(visited, piece->file);
        /* A read or a listing looks its own path up. */
        if (piece->action == PG_FETCH_READ)
            add_read(plan, piece, has_times);
        else if (piece->action == PG_FETCH_LIST || (is_new && !(next && next->file == piece->file)))
            pg_fetch_plan_add(plan, piece->action, piece->file->path);
    }
    return doubts;
}
