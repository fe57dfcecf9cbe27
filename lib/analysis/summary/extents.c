#include "lib/analysis/summary/extents.h"

#include "lib/analysis/summary/tallies.h"
#include "lib/base/bits.h"
#include "lib/base/compare.h"
#include "lib/base/ranges.h"
#include "lib/recording/facts.h"

/*
 * Only this many later mappings are searched for those that replaced a mapping. That is enough,
 * because the loader maps a library's segments over its first mapping at once.
 */
#define MAX_REPLACERS 32

typedef struct {
    uint64_t first;
    uint64_t end;
} Range;

/* One mapping of one process, or the addresses that it had in none. */
typedef struct {
    const PgProcess *process;
    const PgMapping *mapping;    /* NULL for the addresses that lie in no mapping */
    uint32_t index;              /* the mapping's index in its address space */
    const PgMappingTally *tally; /* empty if nothing happened there */
} Part;

typedef void (*PartVisitor)(PgGather *gather, Part part, void *data);

static void visit_parts(PgGather *gather, const PgProcessTally *process, PartVisitor visit,
                        void *data)
{
    static const PgMappingTally nothing;
    const PgMappingTally *outside = g_hash_table_lookup(process->mappings, NULL);
    const PgFilter *filter = gather->summary->filter;
    if (outside && pg_filter_takes_mapping(filter, NULL))
        visit(gather, (Part){process->process, NULL, 0, outside}, data);
    g_autoptr(GList) counted = process->counted ? g_hash_table_get_values(process->counted) : NULL;
    for (const GList *each = counted; each; each = each->next)
        visit(gather, (Part){process->process, NULL, 0, each->data}, data);
    const PgAddressSpace *space = process->process->mappings;
    for (guint i = 0, count = pg_address_space_mapping_count(space); i < count; i++) {
        const PgMapping *mapping = pg_address_space_mapping(space, i);
        const PgMappingTally *tally = g_hash_table_lookup(process->mappings, mapping);
        if (!mapping->valgrind &&
            (!filter || pg_filter_takes_mapping(filter, pg_mapping_name(mapping))))
            visit(gather, (Part){process->process, mapping, i, tally ? tally : &nothing}, data);
    }
}

static void visit_all_parts(PgGather *gather, PartVisitor visit, void *data)
{
    for (guint i = 0; i < gather->processes->len; i++)
        visit_parts(gather, g_ptr_array_index(gather->processes, i), visit, data);
}

/* A text file says which file some code is from, but nothing of what was mapped. */
static gboolean knows_extents(const PgGather *gather)
{
    return pg_run_holds(gather->summary->model->header, PG_FACT(MAPPINGS));
}

/* A counted run describes only some mappings, and not their ends. */
static gboolean knows_mapped_pages(const PgGather *gather)
{
    return !pg_run_is_counted(gather->summary->model->header);
}

static const char *name_of_part(const PgGather *gather, Part part)
{
    return part.mapping ? pg_names_mapping(gather->summary->names, part.mapping) : part.tally->name;
}

static uint64_t pages_of(const PgGather *gather, uint64_t size_bytes)
{
    return size_bytes ? ((size_bytes - 1) >> gather->summary->model->page_shift) + 1 : 0;
}

/*
 * Advances `*page` to the first page, itself included, that has a byte in `executed`. Returns FALSE
 * if there is none.
 */
static gboolean next_code_page(const PgGather *gather, const PgBits *executed, uint64_t *page)
{
    unsigned shift = gather->summary->model->page_shift;
    uint64_t byte = *page << shift;
    if (byte >> shift != *page || !pg_bits_next(executed, &byte))
        return FALSE;
    *page = byte >> shift;
    return TRUE;
}

static uint64_t count_code_pages(const PgGather *gather, const PgBits *executed)
{
    uint64_t count = 0;
    for (uint64_t page = 0; next_code_page(gather, executed, &page); page++)
        count++;
    return count;
}

static uint64_t count_filled_pages(const PgMappingTally *tally)
{
    if (!tally->filled.count)
        return tally->pages.count;
    g_auto(PgBits) all = {0};
    pg_bits_add_all(&all, &tally->pages);
    pg_bits_add_all(&all, &tally->filled);
    return all.count;
}

static PgRow row_of_part(const PgGather *gather, Part part)
{
    PgRow row = {
        .file = name_of_part(gather, part),
        .space = part.process->space,
        .pid = part.process->pid,
        .pages = part.tally->pages.count,
        .filled_pages = count_filled_pages(part.tally),
        .code_pages = count_code_pages(gather, &part.tally->executed),
        .executed_bytes = part.tally->executed.count,
        .counts = part.tally->counts,
    };
    const PgMapping *mapping = part.mapping;
    if (!mapping || !knows_extents(gather))
        return row;
    row.address = mapping->start;
    row.size_bytes = mapping->size_bytes;
    row.protection = mapping->protection;
    row.has_offset = mapping->file != NULL;
    row.offset = mapping->file ? mapping->offset : 0;
    uint64_t kept_bytes = mapping->size_bytes - MIN(mapping->replaced_bytes, mapping->size_bytes);
    if (knows_mapped_pages(gather))
        row.mapped_pages = MAX(pages_of(gather, kept_bytes), row.pages);
    return row;
}

static gboolean is_blank(const PgRow *row)
{
    return !row->mapped_pages && !row->filled_pages && !row->executed_bytes &&
           pg_counts_are_empty(&row->counts);
}

static void add_mapping(PgGather *gather, Part part, void *data G_GNUC_UNUSED)
{
    PgRow row = row_of_part(gather, part);
    if (!is_blank(&row))
        pg_gather_add(gather, &row);
}

void pg_gather_mappings(PgGather *gather)
{
    if (knows_extents(gather))
        visit_all_parts(gather, add_mapping, NULL);
}

static void add_to_process(PgGather *gather, Part part, void *sum)
{
    PgRow row = row_of_part(gather, part);
    pg_row_add(sum, &row);
}

void pg_gather_processes(PgGather *gather)
{
    for (guint i = 0; i < gather->processes->len; i++) {
        const PgProcessTally *tally = g_ptr_array_index(gather->processes, i);
        const PgProcess *process = tally->process;
        PgRow row = {.name = process->command[0] ? pg_process_name(process) : NULL,
                     .space = process->space,
                     .pid = process->pid,
                     .instructions = process->instructions,
                     .cached_pages = tally->cached_pages,
                     .peak_resident_bytes = pg_tally_peak(gather->summary, tally)};
        visit_parts(gather, tally, add_to_process, &row);
        pg_gather_add(gather, &row);
    }
}

/* All the mappings of a file, or all those of one name that have no file. */
typedef struct {
    const PgFile *file;
    PgRow row;
    PgBits pages;
    PgBits filled;
    PgBits executed;
    PgRanges mapped; /* ranges of pages, not of bytes */
} Group;

static void group_free(void *data)
{
    Group *group = data;
    pg_bits_clear(&group->pages);
    pg_bits_clear(&group->filled);
    pg_bits_clear(&group->executed);
    pg_ranges_clear(&group->mapped);
    g_free(group);
}

static Group *group_of(PgGather *gather, GHashTable *groups, const PgFile *file, const char *name)
{
    const void *key = file ? (const void *)file : pg_names_intern(gather->summary->names, name);
    Group *group = g_hash_table_lookup(groups, key);
    if (!group) {
        group = g_new0(Group, 1);
        group->file = file;
        group->row.file = name;
        g_hash_table_insert(groups, (void *)key, group);
    }
    return group;
}

static int compare_ranges(const void *left, const void *right)
{
    const Range *a = left;
    const Range *b = right;
    return PG_COMPARE(a->first, b->first);
}

static void add_range(const PgGather *gather, Group *group, const PgMapping *mapping, Range bytes)
{
    uint64_t base = mapping->start - mapping->offset;
    Range pages = {pages_of(gather, bytes.first - base), pages_of(gather, bytes.end - base)};
    if (group->file->size_bytes)
        pages.end = MIN(pages.end, pages_of(gather, group->file->size_bytes));
    if (bytes.first < bytes.end && pages.first < pages.end)
        pg_ranges_add(&group->mapped, pages.first, pages.end - pages.first);
}

/* Adds the parts of the file that a mapping held, less those that it only kept a place for. */
static void add_mapped(const PgGather *gather, Group *group, Part part)
{
    const PgMapping *mapping = part.mapping;
    const PgAddressSpace *space = part.process->mappings;
    Range whole = {mapping->start, mapping->start + mapping->size_bytes};
    Range covers[MAX_REPLACERS];
    size_t count = 0;
    uint64_t found_bytes = 0;
    guint end = MIN(pg_address_space_mapping_count(space), part.index + 1 + MAX_REPLACERS);
    for (guint i = part.index + 1; i < end && found_bytes < mapping->replaced_bytes; i++) {
        const PgMapping *later = pg_address_space_mapping(space, i);
        Range cover = {MAX(whole.first, later->start),
                       MIN(whole.end, later->start + later->size_bytes)};
        if (cover.first < cover.end) {
            covers[count++] = cover;
            found_bytes += cover.end - cover.first;
        }
    }
    qsort(covers, count, sizeof *covers, compare_ranges);
    for (size_t i = 0; i < count; i++) {
        add_range(gather, group, mapping, (Range){whole.first, covers[i].first});
        whole.first = MAX(whole.first, covers[i].end);
    }
    add_range(gather, group, mapping, whole);
}

static const PgFile *file_of_part(const PgGather *gather, Part part)
{
    return part.mapping && knows_extents(gather) ? part.mapping->file : part.tally->file;
}

static void add_to_group(PgGather *gather, Part part, void *groups)
{
    Group *group = group_of(gather, groups, file_of_part(gather, part), name_of_part(gather, part));
    if (!group->file) {
        add_to_process(gather, part, &group->row);
        return;
    }
    pg_counts_add(&group->row.counts, &part.tally->counts);
    pg_bits_add_all(&group->pages, &part.tally->pages);
    pg_bits_add_all(&group->filled, &part.tally->filled);
    pg_bits_add_all(&group->executed, &part.tally->executed);
    if (part.mapping && knows_mapped_pages(gather))
        add_mapped(gather, group, part);
}

static GHashTable *new_groups(PgGather *gather)
{
    GHashTable *groups = g_hash_table_new_full(NULL, NULL, NULL, group_free);
    visit_all_parts(gather, add_to_group, groups);
    return groups;
}

void pg_gather_files(PgGather *gather)
{
    g_autoptr(GHashTable) groups = new_groups(gather);
    GHashTableIter iterator;
    const PgFile *file;
    const PgCacheTally *cache;
    gboolean takes_all = !pg_filter_chooses_processes(gather->summary->filter) &&
                         !pg_filter_chooses_processes(gather->query->processes);
    g_hash_table_iter_init(&iterator, gather->summary->caches);
    while (g_hash_table_iter_next(&iterator, (void **)&file, (void **)&cache))
        if (takes_all || g_hash_table_contains(groups, file))
            pg_counts_add(&group_of(gather, groups, file, file->path)->row.counts, &cache->counts);
    if (!pg_filter_chooses_processes(gather->query->processes))
        pg_counts_add(&group_of(gather, groups, NULL, PG_COUNTED_NAME)->row.counts,
                      &gather->summary->unowned);

    Group *group;
    g_hash_table_iter_init(&iterator, groups);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&group)) {
        if (group->file) {
            uint64_t mapped_pages = pg_ranges_count_bytes(&group->mapped, UINT64_MAX);
            group->row.pages = group->pages.count;
            pg_bits_add_all(&group->filled, &group->pages);
            group->row.filled_pages = group->filled.count;
            group->row.mapped_pages = MAX(mapped_pages, group->row.pages);
            group->row.code_pages = count_code_pages(gather, &group->executed);
            group->row.executed_bytes = group->executed.count;
        }
        if (!is_blank(&group->row))
            pg_gather_add(gather, &group->row);
    }
}

/* A file's page gets its row from the first mapping in which it ran. */
static void add_code_pages(PgGather *gather, Part part, void *groups)
{
    const PgModel *model = gather->summary->model;
    PgNames *names = gather->summary->names;
    const PgFile *file = file_of_part(gather, part);
    Group *group = file ? g_hash_table_lookup(groups, file) : NULL;
    const PgBits *executed = group ? &group->executed : &part.tally->executed;
    for (uint64_t page = 0; next_code_page(gather, &part.tally->executed, &page); page++) {
        if (group && !pg_bits_take(&group->pages, page))
            continue;
        uint64_t offset = page << model->page_shift;
        uint64_t lowest = offset;
        pg_bits_next(executed, &lowest);
        PgRow row = {
            .name = pg_names_readable(names, pg_names_find(names, part.mapping, PG_SYMBOL_FUNCTION,
                                                           part.tally->base + lowest)),
            .file = part.tally->name,
            .space = group ? 0 : part.process->space,
            .pid = group ? 0 : part.process->pid,
            .address = group ? 0 : part.tally->base + offset,
            .has_offset = group != NULL,
            .offset = group ? offset : 0,
            .code_pages = 1,
            .executed_bytes = pg_bits_count(executed, offset, model->header->page_size),
        };
        pg_gather_add(gather, &row);
    }
}

void pg_gather_code_pages(PgGather *gather)
{
    g_autoptr(GHashTable) groups = new_groups(gather);
    GHashTableIter iterator;
    Group *group;
    g_hash_table_iter_init(&iterator, groups);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&group)) {
        pg_bits_clear(&group->pages); /* From here on, these are the pages that still need a row. */
        for (uint64_t page = 0; next_code_page(gather, &group->executed, &page); page++)
            pg_bits_add(&group->pages, page, 1);
    }
    visit_all_parts(gather, add_code_pages, groups);
}
