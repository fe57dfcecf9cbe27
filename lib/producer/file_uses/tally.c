#include "lib/producer/file_uses/tally.h"

#include <string.h>

#include "lib/base/ranges.h"
#include "lib/recording/bytes.h"
#include "lib/recording/first_reads.h"

#define MAX_NOTE_RANGES 1024
#define MAX_SPACE_PATHS 32768 /* Past this many paths, a space's uses may be noted again. */
/* Past this many words of one file, a read may count as a first one again. */
#define MAX_FILE_WORDS 65536

/* What one address space has done with one path. */
typedef struct {
    uint32_t space;
    uint32_t uses;
    uint64_t read_bytes; /* This field and the next three hold what has yet to be noted. */
    uint64_t written_bytes;
    PgRanges read;
    GArray *first_reads; /* PgFirstRead, or NULL */
    /* A word has a bit for each of 64 blocks that was read. Most files need only the first word. */
    uint64_t first_word;
    GHashTable *later_words; /* It has each word by its index, or is NULL. */
    char path[];
} Seen;

static void free_seen(void *data)
{
    Seen *seen = data;
    g_clear_pointer(&seen->later_words, g_hash_table_unref);
    g_free(seen);
}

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
        paths = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_seen);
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

/* Sets bits in one of a file's words, and returns whether any of them was new. */
static gboolean mark_word(Seen *seen, uint64_t index, uint64_t bits)
{
    uint64_t word = seen->first_word;
    if (index) {
        seen->later_words = seen->later_words ?: g_hash_table_new(NULL, NULL);
        word = GPOINTER_TO_SIZE(g_hash_table_lookup(seen->later_words, GSIZE_TO_POINTER(index)));
    }
    if (!(bits & ~word))
        return FALSE;
    if (!index) {
        seen->first_word |= bits;
        return TRUE;
    }
    if (g_hash_table_size(seen->later_words) >= MAX_FILE_WORDS)
        g_hash_table_remove_all(seen->later_words);
    g_hash_table_insert(seen->later_words, GSIZE_TO_POINTER(index), GSIZE_TO_POINTER(word | bits));
    return TRUE;
}

static void add_first_read(Seen *seen, PgFirstRead read)
{
    gboolean is_first = FALSE;
    for (uint64_t block = read.blocks.start; block < read.blocks.end; block = (block | 63) + 1)
        is_first |= mark_word(seen, block / 64, pg_blocks_in_word(block, read.blocks.end));
    if (!is_first)
        return;
    seen->first_reads = seen->first_reads ?: g_array_new(FALSE, FALSE, sizeof read);
    g_array_append_val(seen->first_reads, read);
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
        add_first_read(seen, (PgFirstRead){pg_blocks_of(offset, size_bytes), use->time_ns});
    }
}

static void send_sum(PgFileTally *tally, const Seen *seen, Pagein__FileUse *note, uint64_t time_ns)
{
    note->path = pg_bytes_of(seen->path);
    pg_producer_add_note(tally->producer, seen->space, time_ns,
                         &PG_NOTE_OF(FILE_USE, file_use, note));
}

/*
 * Notes the part of a file's reads that begins at index `from` of both lists. The note comes no
 * earlier than any of its first reads, since the producer raises its time to that of the item
 * before.
 */
static void send_reads(PgFileTally *tally, const Seen *seen, size_t from, size_t first_read_count)
{
    uint64_t ranges[2 * MAX_NOTE_RANGES];
    int64_t first_reads[3 * MAX_NOTE_RANGES];
    Pagein__FileUse note = PAGEIN__FILE_USE__INIT;
    note.use = PG_USE(READ);
    note.io_bytes = from ? 0 : seen->read_bytes;
    note.ranges = ranges;
    note.first_reads = first_reads;
    for (size_t i = from; i < MIN(seen->read.count, from + MAX_NOTE_RANGES); i++) {
        const PgRange *range = &seen->read.all[i];
        ranges[note.n_ranges++] = range->start - (i > from ? range[-1].end : 0);
        ranges[note.n_ranges++] = range->end - range->start;
    }
    PgFirstRead last = {0};
    for (size_t i = from; i < MIN(first_read_count, from + MAX_NOTE_RANGES); i++)
        pg_first_reads_append(&note, &last, g_array_index(seen->first_reads, PgFirstRead, i));
    send_sum(tally, seen, &note, last.time_ns);
}

void pg_file_tally_flush(PgFileTally *tally)
{
    for (guint i = 0; i < tally->unsent->len; i++) {
        Seen *seen = tally->unsent->pdata[i];
        pg_ranges_tidy(&seen->read);
        size_t first_read_count = seen->first_reads ? seen->first_reads->len : 0;
        for (size_t from = 0; from < MAX(seen->read.count, first_read_count);
             from += MAX_NOTE_RANGES)
            send_reads(tally, seen, from, first_read_count);
        Pagein__FileUse writes = PAGEIN__FILE_USE__INIT;
        writes.use = PG_USE(WRITE);
        writes.io_bytes = seen->written_bytes;
        if (seen->written_bytes)
            send_sum(tally, seen, &writes, 0);
        seen->read_bytes = seen->written_bytes = 0;
        pg_ranges_clear(&seen->read);
        g_clear_pointer(&seen->first_reads, g_array_unref);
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
