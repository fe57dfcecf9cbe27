#include "formats/perf_files.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "stream/bytes.h"
#include "symbols/search.h"

#define MAX_LISTED_FILES 5

typedef struct {
    PgFile *file;
    PgBinary *binary; /* may be NULL */
} Entry;

struct PgPerfFiles {
    const PgPerfFacts *facts;
    PgNoteSink sink;
    GPtrArray *entries;      /* by id - 1 */
    GHashTable *by_identity; /* Entry */
};

static void free_entry(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->binary, pg_binary_free);
    pg_file_free(entry->file);
    g_free(entry);
}

PgPerfFiles *pg_perf_files_new(const PgPerfFacts *facts, PgNoteSink sink)
{
    PgPerfFiles *files = g_new(PgPerfFiles, 1);
    *files = (PgPerfFiles){facts, sink, g_ptr_array_new_with_free_func(free_entry),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return files;
}

void pg_perf_files_free(PgPerfFiles *files)
{
    g_hash_table_unref(files->by_identity);
    g_ptr_array_unref(files->entries);
    g_free(files);
}

/* `perf record` keeps a copy of each binary that a sample was in, and `perf archive` moves those.
 */
static PgBinary *find_build(const char *path, GBytes *build_id)
{
    g_autoptr(GPtrArray) refusals = g_ptr_array_new_with_free_func(g_free);
    PgFile file = {.path = (char *)path, .build_id = build_id};
    PgBinary *binary = pg_search_binary(&file, refusals);
    if (binary)
        return binary;
    g_autofree char *digits = pg_build_id_text(build_id);
    g_autofree char *copy =
        g_strdup_printf("%s/.debug/.build-id/%.2s/%s/elf", g_get_home_dir(), digits, digits + 2);
    file.path = copy;
    return pg_search_binary(&file, refusals);
}

/* Without a build id, it must be the same inode, and not have been written since. */
static PgBinary *find_inode(const PgPerfFacts *facts, const PgFile *file)
{
    struct stat status;
    gboolean is_same = stat(file->path, &status) == 0 && status.st_ino == file->inode &&
                       pg_timespec_ns(status.st_mtim) <= facts->modified_ns;
    return is_same ? pg_binary_open(file->path) : NULL;
}

static void send_file(const PgPerfFiles *files, const PgFile *file)
{
    Pagein__File facts = PAGEIN__FILE__INIT;
    facts.id = file->id;
    facts.path = pg_bytes_of(file->path);
    facts.device = file->device;
    facts.inode = file->inode;
    if (file->build_id)
        facts.build_id.data = (uint8_t *)g_bytes_get_data(file->build_id, &facts.build_id.len);
    Pagein__Note note =
        pg_note_file(&facts, (Elf64_Phdr *)file->segments->data, file->segments->len);
    files->sink.send(&note, files->sink.data);
    g_free(note.file);
}

const PgFile *pg_perf_files_get(PgPerfFiles *files, const PgPerfRecord *record)
{
    GBytes *build_id =
        record->build_id ?: g_hash_table_lookup(files->facts->build_ids, record->name);
    g_autofree char *digits = pg_build_id_text(build_id);
    g_autofree char *identity = g_strdup_printf("%" PRIu64 " %" PRIu64 " %s %s", record->device,
                                                record->inode, digits ?: "", record->name);
    Entry *entry = g_hash_table_lookup(files->by_identity, identity);
    if (entry)
        return entry->file;

    entry = g_new(Entry, 1);
    entry->file = pg_file_new(files->entries->len + 1, record->name);
    entry->file->device = record->device;
    entry->file->inode = record->inode;
    entry->binary =
        build_id ? find_build(record->name, build_id) : find_inode(files->facts, entry->file);
    if (entry->binary)
        pg_binary_describe(entry->binary, entry->file);
    else if (build_id)
        entry->file->build_id = g_bytes_ref(build_id);
    g_ptr_array_add(files->entries, entry);
    g_hash_table_insert(files->by_identity, g_steal_pointer(&identity), entry);
    send_file(files, entry->file);
    return entry->file;
}

void pg_perf_files_name(PgPerfFiles *files, const PgMapping *mapping, PgSymbolKind kind,
                        uint64_t address)
{
    if (!mapping || !mapping->image || pg_mapping_find_symbol(mapping, kind, address))
        return;
    const Entry *entry = files->entries->pdata[mapping->image->id - 1];
    const PgSymbol *symbol = pg_binary_find_symbol(entry->binary, kind, address - mapping->bias);
    if (!symbol)
        return;
    pg_file_add_symbol(entry->file, kind, symbol);
    Pagein__Symbol note = PAGEIN__SYMBOL__INIT;
    note.file = entry->file->id;
    note.kind = (Pagein__SymbolKind)kind;
    note.address = symbol->address;
    note.size_bytes = symbol->size_bytes;
    note.name = pg_bytes_of(symbol->name);
    files->sink.send(&PG_NOTE_OF(SYMBOL, symbol, &note), files->sink.data);
}

char *pg_perf_files_list_missing(const PgPerfFacts *facts)
{
    g_autoptr(GList) paths =
        g_list_sort(g_hash_table_get_keys(facts->build_ids), (GCompareFunc)g_strcmp0);
    g_autoptr(GString) list = g_string_new(NULL);
    guint count = 0;
    for (const GList *each = paths; each; each = each->next) {
        const char *path = each->data;
        if (*path != '/' || strstr(path, "/lib/modules/"))
            continue;
        g_autoptr(PgBinary) binary = find_build(path, g_hash_table_lookup(facts->build_ids, path));
        if (!binary && ++count <= MAX_LISTED_FILES)
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", path);
    }
    if (count > MAX_LISTED_FILES)
        g_string_append_printf(list, " and %u more", count - MAX_LISTED_FILES);
    return count ? g_strdup(list->str) : NULL;
}
