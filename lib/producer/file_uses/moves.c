#include "lib/producer/file_uses/moves.h"

#include <string.h>

struct PgFileMoves {
    GHashTable *origins; /* each folder's first path, by the path that it has now */
};

PgFileMoves *pg_file_moves_new(void)
{
    PgFileMoves *moves = g_new(PgFileMoves, 1);
    moves->origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return moves;
}

void pg_file_moves_free(PgFileMoves *moves)
{
    g_hash_table_unref(moves->origins);
    g_free(moves);
}

void pg_file_moves_add(PgFileMoves *moves, const char *from, const char *to)
{
    if (strcmp(from, to) != 0)
        g_hash_table_insert(moves->origins, g_strdup(to), g_strdup(from));
}

void pg_file_moves_forget(PgFileMoves *moves, const char *path)
{
    g_hash_table_remove(moves->origins, path);
}

char *pg_file_moves_origin(const PgFileMoves *moves, const char *path)
{
    if (g_hash_table_size(moves->origins) == 0)
        return NULL;
    g_autofree char *folder = g_strdup(path);
    for (char *slash; (slash = strrchr(folder, '/')); *slash = '\0') {
        const char *origin = g_hash_table_lookup(moves->origins, folder);
        if (origin)
            return g_strconcat(origin, path + strlen(folder), NULL);
    }
    return NULL;
}
