#include "lib/export/image_list.h"

#include <errno.h>

#include "lib/base/path_walk.h"

typedef struct {
    PgImageList *list;
    const char *root;
    char *target;         /* This is the target of the latest link. */
    GHashTable *by_path;  /* PgImageFile, by its resolved path */
    GHashTable *by_inode; /* the first PgImageFile of each file, by its device and inode */
} Lister;

/* What has become of one of the plan's files. */
typedef struct {
    PgImageFile *entry;  /* It is NULL if the file is left out. */
    uint64_t size_bytes; /* It is UINT64_MAX if the size is not known. */
    gboolean is_placed;
    gboolean has_range_past_end;
} Place;

static void free_file(void *data)
{
    PgImageFile *file = data;
    pg_ranges_clear(&file->ranges);
    g_free(file->path);
    g_free(file);
}

void pg_image_list_free(PgImageList *list)
{
    for (PgImageFlaw flaw = 0; flaw < PG_IMAGE_FLAW_COUNT; flaw++)
        g_free(list->flaws[flaw].first_path);
    g_ptr_array_unref(list->files);
    g_free(list);
}

void pg_image_list_note(PgImageList *list, PgImageFlaw flaw, const char *path)
{
    if (!list->flaws[flaw].count++)
        list->flaws[flaw].first_path = g_strdup(path);
}

static const char *target_of(const char *path, void *data)
{
    Lister *lister = data;
    g_autofree char *outside = lister->root ? g_strconcat(lister->root, path, NULL) : NULL;
    g_free(lister->target);
    return lister->target = outside ? g_file_read_link(outside, NULL) : NULL;
}

static PgImageFile *find_entry(Lister *lister, const char *path)
{
    PgImageFile *entry = g_hash_table_lookup(lister->by_path, path);
    if (!entry) {
        entry = g_new0(PgImageFile, 1);
        entry->path = g_strdup(path);
        g_hash_table_insert(lister->by_path, entry->path, entry);
        g_ptr_array_add(lister->list->files, entry);
    }
    return entry;
}

static void find_twin(Lister *lister, PgImageFile *entry, const struct stat *status)
{
    g_autofree char *key =
        g_strdup_printf("%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    const PgImageFile *first = g_hash_table_lookup(lister->by_inode, key);
    if (!first)
        g_hash_table_insert(lister->by_inode, g_steal_pointer(&key), entry);
    else if (first != entry)
        entry->twin = first;
}

static Place place_file(Lister *lister, const PgFetchFile *file)
{
    g_autofree char *path =
        pg_path_resolve(&(PgPathTree){target_of, NULL, lister}, "/", file->path, TRUE);
    if (!lister->root)
        return (Place){find_entry(lister, path), file->has_size ? file->size_bytes : UINT64_MAX,
                       .is_placed = TRUE};
    g_autofree char *outside = g_strconcat(lister->root, path, NULL);
    struct stat status;
    int cause = lstat(outside, &status) == 0 ? 0 : errno;
    if (cause || !S_ISREG(status.st_mode)) {
        gboolean is_absent = !cause || cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
        pg_image_list_note(lister->list, is_absent ? PG_IMAGE_ABSENT : PG_IMAGE_UNREADABLE,
                           file->path);
        return (Place){.is_placed = TRUE};
    }
    PgImageFile *entry = find_entry(lister, path);
    find_twin(lister, entry, &status);
    if (file->has_size && file->size_bytes != (uint64_t)status.st_size) {
        entry->is_whole = TRUE;
        pg_image_list_note(lister->list, PG_IMAGE_RESIZED, file->path);
    }
    return (Place){entry, status.st_size, .is_placed = TRUE};
}

/* A plan has whole blocks, so it is no flaw if a range only ends past the end of its file. */
static void add_ranges(PgImageList *list, Place *place, const PgFetchPlan *plan,
                       const PgFetchStep *step)
{
    place->entry->is_whole |= !step->range_count;
    for (size_t i = 0; i < step->range_count && !place->entry->is_whole; i++) {
        PgRange range = plan->ranges[step->first_range + i];
        if (range.start < place->size_bytes) {
            pg_ranges_add(&place->entry->ranges, range.start,
                          MIN(range.end, place->size_bytes) - range.start);
        } else if (!place->has_range_past_end) {
            place->has_range_past_end = TRUE;
            pg_image_list_note(list, PG_IMAGE_PAST_END, step->file->path);
        }
    }
}

PgImageList *pg_image_list_new(const PgFetchPlan *plan, const char *root)
{
    PgImageList *list = g_new0(PgImageList, 1);
    list->files = g_ptr_array_new_with_free_func(free_file);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_inode = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree Place *places = g_new0(Place, plan->file_count);
    Lister lister = {list, root, NULL, by_path, by_inode};
    for (size_t i = 0; i < plan->step_count; i++) {
        const PgFetchStep *step = &plan->steps[i];
        Place *place = &places[step->file->index];
        if (step->action != PG_FETCH_READ)
            continue;
        if (!place->is_placed)
            *place = place_file(&lister, step->file);
        if (place->entry)
            add_ranges(list, place, plan, step);
    }
    g_free(lister.target);
    for (guint i = 0; i < list->files->len; i++)
        pg_ranges_tidy(&((PgImageFile *)list->files->pdata[i])->ranges);
    return list;
}
