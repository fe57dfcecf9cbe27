#include "lib/producer/file_uses/tally.h"

#include <string.h>

#include "lib/base/ranges.h"
#include "lib/recording/bytes.h"

#define MAX_NOTE_RANGES 1024
#define MAX_SPACE_PATHS 32768 /* Past this many paths, a space's uses may be noted again. */

/* What one address space has done with one path. */
typedef struct {
    uint32_t space;
    uint32_t uses;
    uint64_t read_bytes; /* This field and the next two hold what has yet to be noted. */
    uint64_t written_bytes;
    PgRanges read;
    char path[];
} Seen;

struct PgFileTally {
    PgProducer *producer;
    PgFileFacts *facts;
    char *ignored;
    /* This maps each space to a table of Seen by path. Space 0 stands for the whole run. */
    GHashTable *spaces;
    GPtrArray *unsent; /* Seen */
};

PgFileTally *pg_file_tally_new(PgProducer *producer, PgFileFacts *facts, const char *ignored)
{
    PgFileTally *tally = g_new(PgFileTally, 1);
    *tally =
        (PgFileTally){producer, facts, g_strdup(ignored),
                      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
                      g_ptr_array_new()};
    return tally;
}

void pg_file_tally_free(PgFileTally *tally)
{
    pg_file_tally_flush(tally);
    g_ptr_array_unref(tally->unsent);
    g_hash_table_unref(tally->spaces);
    g_free(tally->ignored);
    g_free(tally);
}

static Seen *find_seen(PgFileTally *tally, uint32_t space, const char *path)
{
    GHashTable *paths = g_hash_table_lookup(tally->spaces, GUINT_TO_POINTER(space));
    Seen *seen = paths ? g_hash_table_lookup(paths, path) : NULL;
    if (seen || g_strcmp0(path, tally->ignored) == 0)
        return seen;
    if (!paths || g_hash_table_size(paths) >= MAX_SPACE_PATHS) {
        pg_file_tally_end_space(tally, space);
        paths = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        g_hash_table_insert(tally->spaces, GUINT_TO_POINTER(space), paths);
    }
    size_t path_bytes = strlen(path) + 1;
    seen = g_malloc0(sizeof *seen + path_bytes);
    seen->space = space;
    memcpy(seen->path, path, path_bytes);
    g_hash_table_insert(paths, seen->path, seen);
    return seen;
}

gboolean pg_file_tally_add(PgFileTally *tally, const PgFileTallied *use)
{
    Seen *seen = find_seen(tally, use->use == PG_USE(SEARCH) ? 0 : use->space, use->path);
    if (!seen || seen->uses & 1u << use->use)
        return FALSE;
    seen->uses |= 1u << use->use;
    Pagein__FileUse note = PAGEIN__FILE_USE__INIT;
    note.path = pg_bytes_of(use->path);
    note.use = use->use;
    note.error = use->error;
    if (g_strcmp0(use->asked, use->path) != 0)
        note.asked = pg_bytes_of(use->asked);
    /* After a failure or a removal, whatever is at the path came later, so it is not described. */
    if (use->use != PG_USE(FAIL) && use->use != PG_USE(REMOVE)) {
        const PgFileFact *fact =
            pg_file_facts_get(tally->facts, use->renamed ? use->renamed : use->path);
        if (!fact->mode && use->use == PG_USE(SEARCH)) {
            seen->uses = 0;
            return FALSE;
        }
        note.mode = fact->mode;
        note.size_bytes = fact->size_bytes;
        note.modified_ns = fact->modified_ns;
        note.target = pg_bytes_of(fact->target);
    }
    pg_producer_add_note(tally->producer, use->space, use->time_ns,
                         &PG_NOTE_OF(FILE_USE, file_use, &note));
    return TRUE;
}

void pg_file_tally_add_bytes(PgFileTally *tally, const PgFileTallied *use, uint64_t offset,
                             uint64_t size_bytes)
{
    Seen *seen = size_bytes ? find_seen(tally, use->space, use->path) : NULL;
    if (!seen)
        return;
    if (!seen->read_bytes && !seen->written_bytes)
        g_ptr_array_add(tally->unsent, seen);
    if (use->use == PG_USE(WRITE)) {
        seen->written_bytes += size_bytes;
    } else {
        seen->read_bytes += size_bytes;
        pg_ranges_add(&seen->read, offset, size_bytes);
    }
}

/* A sum is noted with a time of 0, which the producer raises to that of the item before. */
static void send_sum(PgFileTally *tally, const Seen *seen, Pagein__Use use, uint64_t io_bytes,
                     const PgRange *ranges, size_t count)
{
    uint64_t steps[2 * MAX_NOTE_RANGES];
    for (size_t i = 0; i < count; i++) {
        steps[2 * i] = ranges[i].start - (i ? ranges[i - 1].end : 0);
        steps[2 * i + 1] = ranges[i].end - ranges[i].start;
    }
    Pagein__FileUse note = PAGEIN__FILE_USE__INIT;
    note.path = pg_bytes_of(seen->path);
    note.use = use;
    note.io_bytes = io_bytes;
    note.ranges = steps;
    note.n_ranges = 2 * count;
    pg_producer_add_note(tally->producer, seen->space, 0, &PG_NOTE_OF(FILE_USE, file_use, &note));
}

void pg_file_tally_flush(PgFileTally *tally)
{
    for (guint i = 0; i < tally->unsent->len; i++) {
        Seen *seen = tally->unsent->pdata[i];
        pg_ranges_tidy(&seen->read);
        for (size_t done = 0; done < seen->read.count; done += MAX_NOTE_RANGES)
            send_sum(tally, seen, PG_USE(READ), done ? 0 : seen->read_bytes, seen->read.all + done,
                     MIN(seen->read.count - done, MAX_NOTE_RANGES));
        if (seen->written_bytes)
            send_sum(tally, seen, PG_USE(WRITE), seen->written_bytes, NULL, 0);
        seen->read_bytes = seen->written_bytes = 0;
        pg_ranges_clear(&seen->read);
    }
    g_ptr_array_set_size(tally->unsent, 0);
}

void pg_file_tally_end_space(PgFileTally *tally, uint32_t space)
{
    if (!g_hash_table_contains(tally->spaces, GUINT_TO_POINTER(space)))
        return;
    pg_file_tally_flush(tally);
    g_hash_table_remove(tally->spaces, GUINT_TO_POINTER(space));
}
