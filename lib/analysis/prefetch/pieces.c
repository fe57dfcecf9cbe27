/* Keeps the pieces of one run, and unites those of several. */
#include "lib/analysis/prefetch/pieces.h"

#include <string.h>

#include "lib/analysis/footprint/footprint.h"
#include "lib/base/compare.h"
#include "lib/base/error.h"
#include "lib/base/path_walk.h"

static guint hash_piece(const void *data)
{
    const PgPiece *piece = data;
    return g_direct_hash(piece->file) + (guint)(piece->index * 2654435761u) + piece->action;
}

static gboolean is_same_piece(const void *one, const void *other)
{
    const PgPiece *a = one, *b = other;
    return a->file == b->file && a->action == b->action && a->index == b->index &&
           a->is_guess == b->is_guess && a->version_ns == b->version_ns;
}

PgNeeds *pg_needs_new(void)
{
    PgNeeds *needs = g_new0(PgNeeds, 1);
    needs->files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    needs->by_file = g_hash_table_new(NULL, NULL);
    needs->pieces = g_hash_table_new_full(hash_piece, is_same_piece, g_free, NULL);
    needs->paths = g_string_chunk_new(1 << 16);
    return needs;
}

void pg_needs_free(PgNeeds *needs)
{
    g_hash_table_unref(needs->pieces);
    g_hash_table_unref(needs->by_file);
    g_hash_table_unref(needs->files);
    g_string_chunk_free(needs->paths);
    g_free(needs->gap);
    g_free(needs);
}

PgNeededFile *pg_needs_file(PgNeeds *needs, const char *path)
{
    PgNeededFile *file = g_hash_table_lookup(needs->files, path);
    if (!file) {
        file = g_new0(PgNeededFile, 1);
        file->path = g_string_chunk_insert(needs->paths, path);
        file->is_usable = pg_footprint_takes_path(path) && !pg_path_is_kernels(path);
        g_hash_table_insert(needs->files, (char *)file->path, file);
    }
    return file;
}

gboolean pg_needs_add_piece(PgNeeds *needs, PgPiece piece)
{
    PgPiece *known = g_hash_table_lookup(needs->pieces, &piece);
    if (known) {
        known->blocks |= piece.blocks;
        known->position = MIN(known->position, piece.position);
        return TRUE;
    }
    piece.serial = g_hash_table_size(needs->pieces);
    needs->is_overfull |= piece.serial >= PG_MAX_PIECES;
    return !needs->is_overfull && g_hash_table_add(needs->pieces, g_memdup2(&piece, sizeof piece));
}

static int compare_pieces(const void *one, const void *other)
{
    const PgPiece *a = *(PgPiece *const *)one, *b = *(PgPiece *const *)other;
    return PG_COMPARE(a->position, b->position) ?: PG_COMPARE(a->serial, b->serial);
}

GPtrArray *pg_needs_in_order(const PgNeeds *needs)
{
    GPtrArray *pieces = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, needs->pieces);
    for (void *piece; g_hash_table_iter_next(&all, &piece, NULL);)
        g_ptr_array_add(pieces, piece);
    g_ptr_array_sort(pieces, compare_pieces);
    return pieces;
}

/* What the run itself made will not be there when the next start begins. */
static gboolean is_within_created(const PgNeeds *run, const char *path)
{
    g_autofree char *folder = g_strdup(path);
    for (; *folder; *strrchr(folder, '/') = '\0') {
        const PgNeededFile *file = g_hash_table_lookup(run->files, folder);
        if (file && file->is_created)
            return TRUE;
    }
    return FALSE;
}

/* If the runs read different versions of a file, the union describes the latest. */
static void unite_file(PgNeededFile *sum, const PgNeededFile *file)
{
    sum->is_changed |= file->is_changed;
    sum->is_coarse |= file->is_coarse;
    sum->was_replaced |=
        sum->modified_ns && file->modified_ns && sum->modified_ns != file->modified_ns;
    if (file->has_size && (!sum->has_size || file->modified_ns > sum->modified_ns)) {
        sum->knows_pages &= !sum->modified_ns;
        sum->has_size = TRUE;
        sum->size_bytes = file->size_bytes;
        sum->modified_ns = file->modified_ns;
    }
    sum->knows_pages |=
        file->knows_pages && (!file->modified_ns || file->modified_ns == sum->modified_ns);
}

gboolean pg_needs_unite(PgNeeds *all, PgNeeds *run, GError **error)
{
    g_autoptr(GPtrArray) pieces = pg_needs_in_order(run);
    uint64_t position = 0;
    for (guint i = 0; i < pieces->len; i++) {
        PgPiece piece = *(PgPiece *)pieces->pdata[i];
        const PgNeededFile *file = piece.file;
        gboolean is_read = piece.action == PG_FETCH_READ;
        if ((is_read && (file->is_special || file->is_passing)) ||
            is_within_created(run, file->path))
            continue;
        piece.file = pg_needs_file(all, file->path);
        piece.position = position;
        if (is_read) {
            unite_file(piece.file, file);
            piece.version_ns = file->modified_ns;
        }
        pg_needs_add_piece(all, piece);
        position += piece.is_guess ? 1 : MAX(__builtin_popcountll(piece.blocks), 1);
    }
    all->gap = all->gap ?: g_strdup(run->gap);
    return (!all->is_overfull && !run->is_overfull) ||
           pg_fail(error, PG_ERROR_LIMIT,
                   "a plan holds at most 524,288 look-ups and pieces of 256 KiB, and more were "
                   "needed; end it earlier with --until, or choose processes with --process");
}
