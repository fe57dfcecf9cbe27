/* Turns the pieces of a union into the steps of a plan. */
#include "lib/analysis/prefetch/pieces.h"
#include "lib/recording/first_reads.h"

/*
 * A gap of up to this many blocks is read too. That saves a request, and covers code that another
 * processor or another input runs beside what was recorded.
 */
#define MAX_GAP_BLOCKS 4
/*
 * A stretch is read whole if enough of its blocks are needed, and those lie in most of its pieces.
 * Blocks that are known only from faults include unused neighbours, so more of those must be there.
 */
#define STRETCH_PIECES (PG_FETCH_STRETCH_BYTES / PG_FILE_BLOCK_BYTES / PG_PIECE_BLOCKS)
#define MIN_DENSE_BLOCKS (STRETCH_PIECES * PG_PIECE_BLOCKS / 3)
#define MIN_DENSE_COARSE_BLOCKS (STRETCH_PIECES * PG_PIECE_BLOCKS * 3 / 4)
#define MIN_DENSE_PIECES 6
/* A step ends after about this many ranges, so that lines stay short and threads share the work. */
#define STEP_RANGES 8
#define SOON_PIECES 16

typedef struct {
    PgFetchPlan *plan;
    PgFetchStyle style;
    PgNeeds *joined;
    gboolean is_step_full;
} Planner;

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

/* Tells whether a piece lies in a stretch that is read whole, and whether it is the first there. */
static gboolean is_in_dense_stretch(const Planner *planner, const PgPiece *piece,
                                    gboolean *is_first)
{
    PgPiece key = *piece;
    guint block_count = 0, piece_count = 0;
    uint64_t stretch = piece->index / STRETCH_PIECES;
    *is_first = TRUE;
    for (key.index = stretch * STRETCH_PIECES; key.index / STRETCH_PIECES == stretch; key.index++) {
        const PgPiece *other = g_hash_table_lookup(planner->joined->pieces, &key);
        block_count += other ? __builtin_popcountll(other->blocks) : 0;
        piece_count += other != NULL;
        *is_first &= !other || other->serial >= piece->serial;
    }
    return !planner->style.is_exact &&
           block_count >= (piece->file->is_coarse ? MIN_DENSE_COARSE_BLOCKS : MIN_DENSE_BLOCKS) &&
           piece_count >= MIN_DENSE_PIECES &&
           (stretch + 1) * PG_FETCH_STRETCH_BYTES <= piece->file->size_bytes;
}

static void add_ranges(const Planner *planner, const PgPiece *piece)
{
    uint64_t first = piece->index * PG_PIECE_BLOCKS;
    int gap = planner->style.is_exact ? 0 : MAX_GAP_BLOCKS;
    for (uint64_t left = piece->blocks; left;) {
        int start = __builtin_ctzll(left), end = start;
        for (; left && __builtin_ctzll(left) <= end + gap; left &= left - 1)
            end = __builtin_ctzll(left) + 1;
        pg_fetch_plan_add_range(planner->plan, (PgRange){(first + start) * PG_FILE_BLOCK_BYTES,
                                                         (first + end) * PG_FILE_BLOCK_BYTES});
    }
}

static void begin_read(const Planner *planner, const PgNeededFile *needed)
{
    PgFetchFile *file = pg_fetch_plan_add(planner->plan, PG_FETCH_READ, needed->path);
    file->has_size = needed->has_size && !needed->is_changed;
    file->has_time = file->has_size && needed->modified_ns && !planner->style.omits_times;
    file->size_bytes = file->has_size ? needed->size_bytes : 0;
    file->modified_ns = file->has_time ? needed->modified_ns : 0;
}

/* A thread waits while a whole stretch is read, so that has a step to itself. */
static void add_read(Planner *planner, const PgPiece *piece)
{
    PgFetchPlan *plan = planner->plan;
    gboolean is_first;
    gboolean is_dense = is_in_dense_stretch(planner, piece, &is_first);
    if (is_dense && !is_first)
        return;
    const PgFetchStep *last = plan->step_count ? &plan->steps[plan->step_count - 1] : NULL;
    if (is_dense || planner->is_step_full || !last || last->action != PG_FETCH_READ ||
        !g_str_equal(last->file->path, piece->file->path))
        begin_read(planner, piece->file);
    uint64_t start = piece->index / STRETCH_PIECES * PG_FETCH_STRETCH_BYTES;
    if (is_dense)
        pg_fetch_plan_add_range(plan, (PgRange){start, start + PG_FETCH_STRETCH_BYTES});
    else
        add_ranges(planner, piece);
    planner->is_step_full =
        is_dense || plan->steps[plan->step_count - 1].range_count >= STEP_RANGES;
}

/* A read or a listing looks its own path up, so a look-up shortly before it adds nothing. */
static gboolean comes_again_soon(const GPtrArray *pieces, guint index)
{
    const PgNeededFile *file = ((const PgPiece *)pieces->pdata[index])->file;
    for (guint i = index + 1; i < MIN(pieces->len, index + SOON_PIECES); i++)
        if (((const PgPiece *)pieces->pdata[i])->file == file)
            return TRUE;
    return FALSE;
}

PgNeedsDoubts pg_needs_make_plan(const PgNeeds *all, PgFetchStyle style, PgFetchPlan *plan)
{
    PgNeedsDoubts doubts = {.gap = all->gap};
    g_autoptr(PgNeeds) joined = join_wanted(all, &doubts);
    Planner planner = {plan, style, joined, FALSE};
    g_autoptr(GPtrArray) pieces = pg_needs_in_order(joined);
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pieces->len; i++) {
        const PgPiece *piece = pieces->pdata[i];
        gboolean is_new = g_hash_table_add(visited, piece->file);
        if (piece->action == PG_FETCH_READ)
            add_read(&planner, piece);
        else if (piece->action == PG_FETCH_LIST || (is_new && !comes_again_soon(pieces, i)))
            pg_fetch_plan_add(plan, piece->action, piece->file->path);
    }
    return doubts;
}
