#include "probe/track/files.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/printable.h"

/*
 * Files are forgotten in rounds. A round is over once the new files and symbols weigh this much,
 * where the weights are about their bytes, times the rounds for which they may stay.
 */
#define ROUND_WEIGHT (4u << 20)
#define ENTRY_WEIGHT 80
#define MAPPED_FILE_WEIGHT 1500
#define SYMBOL_WEIGHT 96

/*
 * A file that is met again after it was forgotten gets a new id, so a reader no longer knows that
 * its pages were evicted. That matters most for large files, which are therefore kept for longer.
 */
#define LARGE_FILE_BYTES (1u << 20)
#define LARGE_FILE_ROUNDS 8
#define IDS_IN_A_NOTE 8192
#define MAX_UNREAD 1000

typedef struct {
    ProbeFileKey key;
    uint32_t id;
    uint8_t is_mapped;
    uint8_t is_large;
    uint8_t idle_rounds; /* So many rounds have ended since the file was last met. */
} Entry;

struct ProbeFiles {
    ProbeOutput *output;
    PgNamer *namer;
    GHashTable *entries; /* Entry, by device and inode */
    /* Entry, by its whole key. A later file has its inode's number, but events of it may still
     * come. */
    GHashTable *replaced;
    GArray *ids; /* uint32_t, by the namer's id - 1 */
    uint32_t last_id;
    uint64_t round_weight;
    GHashTable *unread; /* a set of the paths of binaries that could not be read */

    /* These two describe the file that the namer is looking at. */
    uint32_t generation;
    struct stat status;
};

static guint hash_entry(const void *entry)
{
    const ProbeFileKey *key = entry;
    return key->inode * 31 + key->device;
}

static gboolean is_same_entry(const void *left, const void *right)
{
    const ProbeFileKey *a = left;
    const ProbeFileKey *b = right;
    return a->device == b->device && a->inode == b->inode;
}

static guint hash_replaced(const void *entry)
{
    return hash_entry(entry) ^ ((const ProbeFileKey *)entry)->generation;
}

static gboolean is_same_replaced(const void *left, const void *right)
{
    return is_same_entry(left, right) &&
           ((const ProbeFileKey *)left)->generation == ((const ProbeFileKey *)right)->generation;
}

/* Returns NULL if the file is unknown, or if its inode's number now belongs to another file. */
static Entry *find_entry(const ProbeFiles *files, ProbeFileKey key)
{
    Entry *entry = g_hash_table_lookup(files->entries, &key);
    if (entry && !entry->key.generation)
        entry->key.generation = key.generation;
    if (!entry || (key.generation && entry->key.generation != key.generation))
        return NULL;
    entry->idle_rounds = 0;
    return entry;
}

static Entry *add_entry(ProbeFiles *files, ProbeFileKey key, uint64_t size_bytes)
{
    /* A binary that was rewritten in place has the same key, and its id ends when it is dropped. */
    Entry *old = g_hash_table_lookup(files->entries, &key);
    if (old && old->key.generation != key.generation && g_hash_table_steal(files->entries, old))
        g_hash_table_add(files->replaced, old);
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){key, ++files->last_id, .is_large = size_bytes >= LARGE_FILE_BYTES};
    files->round_weight += entry->is_large ? LARGE_FILE_ROUNDS * ENTRY_WEIGHT : ENTRY_WEIGHT;
    g_hash_table_add(files->entries, entry);
    return entry;
}

static void announce_file(const PgFile *file, void *data)
{
    ProbeFiles *files = data;
    ProbeFileKey key = {file->device, file->inode, files->generation};
    g_array_set_size(files->ids, MAX(files->ids->len, file->id));
    uint32_t *id = &g_array_index(files->ids, uint32_t, file->id - 1);
    files->round_weight += *id ? 0 : MAPPED_FILE_WEIGHT;
    if (!file->device && !file->inode) {
        /* Such a file only holds names, as the vDSO and a perf-PID.map do. */
        *id = ++files->last_id;
        files->status = (struct stat){0};
    } else if (!*id) {
        Entry *entry = find_entry(files, key);
        if (!entry || entry->is_mapped)
            entry = add_entry(files, key, files->status.st_size);
        entry->is_mapped = TRUE;
        *id = entry->id;
    }
    PgFile described = *file;
    described.id = probe_files_id(files, file);
    described.size_bytes = files->status.st_size;
    described.modified_ns = pg_timespec_ns(files->status.st_mtim);
    pg_write_file(&files->output->notes, &described);
}

static void announce_symbol(const PgFile *file, PgSymbolKind kind, const PgSymbol *symbol,
                            void *data)
{
    ProbeFiles *files = data;
    files->round_weight += SYMBOL_WEIGHT + strlen(symbol->name);
    pg_write_symbol(&files->output->notes, file, kind, symbol);
}

static uint32_t id_of(void *output, const PgFile *file)
{
    return probe_files_id(((ProbeOutput *)output)->files, file);
}

ProbeFiles *probe_files_new(ProbeOutput *output, gboolean read_binaries)
{
    ProbeFiles *files = g_new0(ProbeFiles, 1);
    files->output = output;
    output->files = files;
    output->notes.file_id = id_of;
    files->namer =
        pg_namer_new(&(PgNamerSink){announce_file, announce_symbol, files}, read_binaries);
    files->entries = g_hash_table_new_full(hash_entry, is_same_entry, g_free, NULL);
    files->replaced = g_hash_table_new_full(hash_replaced, is_same_replaced, g_free, NULL);
    files->ids = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    files->unread = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return files;
}

void probe_files_free(ProbeFiles *files)
{
    g_hash_table_unref(files->unread);
    pg_namer_free(files->namer);
    g_hash_table_unref(files->entries);
    g_hash_table_unref(files->replaced);
    g_array_unref(files->ids);
    g_free(files);
}

const PgFile *probe_files_mapped(ProbeFiles *files, const PgProcArea *area, ProbeReach reach)
{
    files->generation = area->generation;
    if (reach.caught) {
        files->status = reach.caught->status;
        return pg_namer_copied_file(files->namer, area->name, area->device, area->inode,
                                    reach.opener, &files->status, reach.caught->content);
    }
    if (!reach.opener || stat(reach.opener, &files->status) != 0)
        files->status = (struct stat){0};
    /* A look at a data file's first bytes would read ahead, and spare it some major faults. */
    gboolean looks_like_code = files->status.st_mode & S_IXUSR || pg_path_names_library(area->name);
    gboolean is_code = area->protection & PROT_EXEC;
    const char *opener =
        (is_code || (looks_like_code && !area->shared)) && !reach.has_changed ? reach.opener : NULL;
    /* The build that was last seen under this inode's number may not be the one that was mapped. */
    if (reach.has_changed ||
        !find_entry(files, (ProbeFileKey){area->device, area->inode, area->generation}))
        pg_namer_forget(files->namer, area->name, area->device, area->inode);
    const PgFile *file = pg_namer_file(files->namer, area->name, area->device, area->inode, opener);
    if (is_code && !area->shared && !file->segments->len && pg_namer_reads_binaries(files->namer) &&
        g_hash_table_size(files->unread) < MAX_UNREAD && (!opener || access(opener, R_OK) != 0))
        g_hash_table_add(files->unread, g_strdup(file->path));
    return file;
}

void probe_files_say_unread(const ProbeFiles *files)
{
    g_autoptr(GList) paths =
        g_list_sort(g_hash_table_get_keys(files->unread), (GCompareFunc)strcmp);
    if (!paths)
        return;
    g_autofree char *path = pg_printable(paths->data);
    g_autofree char *others =
        paths->next ? g_strdup_printf(" and %s%u more",
                                      g_list_length(paths) == MAX_UNREAD ? "at least " : "",
                                      g_list_length(paths->next))
                    : g_strdup("");
    pg_say("names are missing from the code of %s%s, which was deleted, changed or out of reach "
           "before it could be read; `pagein record` without --native reads it as it is mapped",
           path, others);
}

PgNamer *probe_files_namer(const ProbeFiles *files)
{
    return files->namer;
}

uint32_t probe_files_id(const ProbeFiles *files, const PgFile *file)
{
    return file ? g_array_index(files->ids, uint32_t, file->id - 1) : 0;
}

gboolean probe_files_are_many(const ProbeFiles *files)
{
    return files->round_weight > ROUND_WEIGHT;
}

typedef struct {
    ProbeFiles *files;
    GHashTable
        *dropped_ids;  /* The namer has dropped these, and no entry has been found for them. */
    GArray *ended_ids; /* uint32_t */
} Round;

static void see_dropped(const PgFile *file, void *data)
{
    const Round *round = data;
    uint32_t *id = &g_array_index(round->files->ids, uint32_t, file->id - 1);
    g_hash_table_add(round->dropped_ids, GUINT_TO_POINTER(*id));
    *id = 0;
}

/*
 * A file that the namer drops may still be in the page cache, and keeps its id for that. The kernel
 * names a file once in each round, so one that was met in this round must stay.
 */
static gboolean expire(void *key, void *value G_GNUC_UNUSED, void *data)
{
    const Round *round = data;
    Entry *entry = key;
    if (entry->is_mapped && g_hash_table_remove(round->dropped_ids, GUINT_TO_POINTER(entry->id)))
        entry->is_mapped = FALSE;
    if (entry->is_mapped || entry->idle_rounds++ < (entry->is_large ? LARGE_FILE_ROUNDS : 1))
        return FALSE;
    g_array_append_val(round->ended_ids, entry->id);
    return TRUE;
}

static void end_id(void *id, void *value G_GNUC_UNUSED, void *ended_ids)
{
    g_array_append_vals(ended_ids, &(uint32_t){GPOINTER_TO_UINT(id)}, 1);
}

void probe_files_forget(ProbeFiles *files, GHashTable *in_use)
{
    g_autoptr(GHashTable) dropped_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) ended_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Round round = {files, dropped_ids, ended_ids};
    pg_namer_drop_others(files->namer, in_use, see_dropped, &round);
    g_hash_table_foreach_remove(files->entries, expire, &round);
    g_hash_table_foreach_remove(files->replaced, expire, &round);
    g_hash_table_foreach(dropped_ids, end_id, ended_ids);
    Pagein__FileEnd note = PAGEIN__FILE_END__INIT;
    for (guint done = 0; done < ended_ids->len; done += note.n_ids) {
        note.ids = &g_array_index(ended_ids, uint32_t, done);
        note.n_ids = MIN(ended_ids->len - done, IDS_IN_A_NOTE);
        pg_write_note(&files->output->notes, 0, PG_NOTE_OF(FILE_END, file_end, &note));
    }
    files->round_weight = 0;
}

uint32_t probe_files_last_id(const ProbeFiles *files)
{
    return files->last_id;
}

uint32_t probe_files_find(const ProbeFiles *files, ProbeFileKey key)
{
    const Entry *entry = find_entry(files, key);
    return entry ? entry->id : 0;
}

uint32_t probe_files_cached(ProbeFiles *files, ProbeFileKey key, const char *path,
                            uint64_t size_bytes, uint64_t used_offset)
{
    uint64_t least_bytes = MAX(size_bytes, used_offset);
    Entry *entry = find_entry(files, key) ?: g_hash_table_lookup(files->replaced, &key);
    if (entry) {
        entry->idle_rounds = 0;
        if (!entry->is_large && least_bytes >= LARGE_FILE_BYTES) {
            entry->is_large = TRUE;
            files->round_weight += LARGE_FILE_ROUNDS * ENTRY_WEIGHT;
        }
        return entry->id;
    }
    entry = add_entry(files, key, least_bytes);
    g_autofree char *stand_in = g_strdup_printf("[inode %" PRIu64 " on %u:%u]", key.inode,
                                                major(key.device), minor(key.device));
    pg_write_file(&files->output->notes,
                  &(PgFile){entry->id, (char *)(path ?: stand_in), .size_bytes = size_bytes,
                            .device = key.device, .inode = key.inode});
    return entry->id;
}
