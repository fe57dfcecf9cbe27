#include "probe/track/files.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/printable.h"

/*
 * Past this many files, those that were never mapped are forgotten. Such a file gets a new id when
 * it is met again.
 */
#define REMEMBERED_FILES 100000
#define TRIM_STEP_BYTES (16u << 20)

typedef struct {
    ProbeFileKey key;
    uint32_t id;
    gboolean is_mapped;
} Entry;

struct ProbeFiles {
    ProbeOutput *output;
    PgNamer *namer;
    GHashTable *entries; /* Entry, by device and inode */
    GArray *ids;         /* uint32_t, by the namer's id - 1 */
    uint32_t last_id;
    uint64_t trimmed_at_bytes;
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

/* Returns NULL if the file is unknown, or if its inode's number now belongs to another file. */
static Entry *find_entry(const ProbeFiles *files, ProbeFileKey key)
{
    Entry *entry = g_hash_table_lookup(files->entries, &key);
    if (entry && !entry->key.generation)
        entry->key.generation = key.generation;
    return entry && (!key.generation || entry->key.generation == key.generation) ? entry : NULL;
}

static gboolean is_only_cached(void *entry, void *value G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return !((Entry *)entry)->is_mapped;
}

static Entry *add_entry(ProbeFiles *files, ProbeFileKey key)
{
    if (g_hash_table_size(files->entries) > REMEMBERED_FILES + files->ids->len)
        g_hash_table_foreach_remove(files->entries, is_only_cached, NULL);
    Entry *entry = g_memdup2(&(Entry){key, ++files->last_id, FALSE}, sizeof *entry);
    g_hash_table_add(files->entries, entry);
    return entry;
}

static void announce_file(const PgFile *file, void *data)
{
    ProbeFiles *files = data;
    ProbeFileKey key = {file->device, file->inode, files->generation};
    if (!file->device && !file->inode) {
        /* Such a file only holds names, as the vDSO and a perf-PID.map do. */
        g_array_append_vals(files->ids, &(uint32_t){++files->last_id}, 1);
        files->status = (struct stat){0};
    } else if (file->id > files->ids->len) {
        Entry *entry = find_entry(files, key);
        if (!entry || entry->is_mapped)
            entry = add_entry(files, key);
        entry->is_mapped = TRUE;
        g_array_append_val(files->ids, entry->id);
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
    pg_write_symbol(&((ProbeFiles *)data)->output->notes, file, kind, symbol);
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
    files->ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    files->unread = g_hash_table_new(g_str_hash, g_str_equal);
    return files;
}

void probe_files_free(ProbeFiles *files)
{
    g_hash_table_unref(files->unread);
    pg_namer_free(files->namer);
    g_hash_table_unref(files->entries);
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
        (!opener || access(opener, R_OK) != 0))
        g_hash_table_add(files->unread, file->path);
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
        paths->next ? g_strdup_printf(" and %u more", g_list_length(paths->next)) : g_strdup("");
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

gboolean probe_files_need_trim(const ProbeFiles *files)
{
    return pg_namer_read_bytes(files->namer) - files->trimmed_at_bytes > TRIM_STEP_BYTES;
}

void probe_files_trim(ProbeFiles *files, GHashTable *in_use)
{
    pg_namer_close_others(files->namer, in_use);
    files->trimmed_at_bytes = pg_namer_read_bytes(files->namer);
}

uint32_t probe_files_find(const ProbeFiles *files, ProbeFileKey key)
{
    const Entry *entry = find_entry(files, key);
    return entry ? entry->id : 0;
}

uint32_t probe_files_cached(ProbeFiles *files, ProbeFileKey key, const char *path,
                            uint64_t size_bytes)
{
    Entry *entry = find_entry(files, key);
    if (entry)
        return entry->id;
    entry = add_entry(files, key);
    g_autofree char *stand_in = g_strdup_printf("[inode %" PRIu64 " on %u:%u]", key.inode,
                                                major(key.device), minor(key.device));
    pg_write_file(&files->output->notes,
                  &(PgFile){entry->id, (char *)(path ?: stand_in), .size_bytes = size_bytes,
                            .device = key.device, .inode = key.inode});
    return entry->id;
}
