#include "lib/import/perf/files.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/symbols/search.h"

#define MAX_LISTED_FILES 5
#define VDSO "[vdso]"

struct PgPerfFiles {
    const PgPerfFacts *facts;
    PgNamer *namer;
    GHashTable *by_identity; /* PgFile */
};

/* `perf record` keeps a copy of each binary that it saw run, and `perf archive` moves those. */
static PgBinary *find_build(const char *path, GBytes *build_id)
{
    g_autoptr(GPtrArray) refusals = g_ptr_array_new_with_free_func(g_free);
    PgFile file = {.path = (char *)path, .build_id = build_id};
    gboolean is_vdso = strcmp(path, VDSO) == 0;
    g_autoptr(PgBinary) binary =
        is_vdso ? pg_binary_open_vdso() : pg_search_binary(&file, refusals);
    if (binary && pg_binary_is_recorded(binary, &file))
        return g_steal_pointer(&binary);
    g_autofree char *digits = pg_build_id_text(build_id);
    g_autofree char *copy = g_strdup_printf("%s/.debug/.build-id/%.2s/%s/%s", g_get_home_dir(),
                                            digits, digits + 2, is_vdso ? "vdso" : "elf");
    file.path = copy;
    return pg_search_binary(&file, refusals);
}

static PgBinary *find_vdso(const PgPerfFacts *facts)
{
    GBytes *build_id = g_hash_table_lookup(facts->build_ids, VDSO);
    return build_id              ? find_build(VDSO, build_id)
           : facts->is_from_here ? pg_binary_open_vdso()
                                 : NULL;
}

/*
 * Opens the binary of a file that has no build id. It must be the same inode, and must not have
 * been written since perf's file was.
 */
static PgBinary *find_inode(const PgPerfFacts *facts, const PgFile *file)
{
    struct stat status;
    gboolean is_same = stat(file->path, &status) == 0 && status.st_ino == file->inode &&
                       pg_timespec_ns(status.st_mtim) <= facts->modified_ns;
    return is_same ? pg_binary_open(file->path) : NULL;
}

PgPerfFiles *pg_perf_files_new(const PgPerfFacts *facts, const PgNoteWriter *notes)
{
    PgPerfFiles *files = g_new(PgPerfFiles, 1);
    PgNamerSink sink = pg_note_writer_namer_sink(notes);
    *files = (PgPerfFiles){facts, pg_namer_new(&sink, TRUE),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    pg_namer_set_vdso(files->namer, find_vdso(facts));
    return files;
}

void pg_perf_files_free(PgPerfFiles *files)
{
    g_hash_table_unref(files->by_identity);
    pg_namer_free(files->namer);
    g_free(files);
}

PgNamer *pg_perf_files_namer(const PgPerfFiles *files)
{
    return files->namer;
}

const PgFile *pg_perf_files_get(PgPerfFiles *files, const PgPerfRecord *record)
{
    GBytes *build_id =
        record->build_id ?: g_hash_table_lookup(files->facts->build_ids, record->name);
    g_autofree char *digits = pg_build_id_text(build_id);
    g_autofree char *identity = g_strdup_printf("%" PRIu64 " %" PRIu64 " %s %s", record->device,
                                                record->inode, digits ?: "", record->name);
    const PgFile *file = g_hash_table_lookup(files->by_identity, identity);
    if (file)
        return file;

    PgFile facts = {.path = (char *)record->name,
                    .device = record->device,
                    .inode = record->inode,
                    .build_id = build_id};
    file = pg_namer_adopt(files->namer, &facts,
                          build_id ? find_build(record->name, build_id)
                                   : find_inode(files->facts, &facts));
    g_hash_table_insert(files->by_identity, g_steal_pointer(&identity), (void *)file);
    return file;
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
