#include "lib/bundle/prefetch.h"

#include "lib/base/error.h"
#include "lib/bundle/additions.h"

/* Returns the entry that a step concerns, or NULL if the bundle has nothing for it to act on. */
static const PgBundleEntry *find_subject(const PgBundle *bundle, const PgFetchStep *step)
{
    if (step->action == PG_FETCH_LOOK)
        return pg_bundle_find(bundle, step->file->path);
    g_autofree char *path = pg_bundle_resolve_inside(bundle, "/", step->file->path);
    const PgBundleEntry *entry = pg_bundle_find(bundle, path);
    if (!entry || step->action == PG_FETCH_LIST)
        return entry && S_ISDIR(entry->mode) ? entry : NULL;
    return S_ISREG(entry->mode) && entry->size_bytes ? entry : NULL;
}

/* A program may change such a file in the image too, so the plan must not expect one version. */
static gboolean is_changeable(const PgBundleEntry *entry)
{
    return entry->is_data || (entry->used && entry->used->altered);
}

static gboolean is_stale(const PgBundleEntry *entry, const PgFetchFile *file)
{
    struct stat status = {.st_mode = entry->mode,
                          .st_size = (off_t)entry->size_bytes,
                          .st_mtim = {(time_t)(entry->modified_ns / 1000000000),
                                      (long)(entry->modified_ns % 1000000000)}};
    return !entry->content && !is_changeable(entry) && !pg_fetch_file_is_current(file, &status);
}

/* The step gets no time, since not every engine keeps the times of an image's files. */
static void copy_read(PgFetchPlan *kept, const PgFetchPlan *plan, const PgFetchStep *step,
                      const PgBundleEntry *entry)
{
    PgFetchFile *file = pg_fetch_plan_add(kept, PG_FETCH_READ, entry->path);
    file->has_size = !is_changeable(entry);
    file->size_bytes = entry->size_bytes;
    for (size_t i = 0; !entry->content && i < step->range_count; i++)
        pg_fetch_plan_add_range(kept, plan->ranges[step->first_range + i]);
}

/* Fills the empty plan `kept`. Returns whether any step reads a file of the bundle. */
static gboolean restrict_plan(PgFetchPlan *kept, const PgFetchPlan *plan, const PgBundle *bundle)
{
    g_autoptr(GHashTable) stale = g_hash_table_new(NULL, NULL);
    const char *first_stale = NULL;
    gboolean reads = FALSE;
    for (const PgFetchStep *step = plan->steps; step && step < plan->steps + plan->step_count;
         step++) {
        const PgBundleEntry *entry = find_subject(bundle, step);
        if (!entry)
            continue;
        reads |= step->action == PG_FETCH_READ;
        if (step->action != PG_FETCH_READ) {
            pg_fetch_plan_add(kept, step->action, entry->path);
        } else if (is_stale(entry, step->file)) {
            first_stale = first_stale ?: entry->path;
            g_hash_table_add(stale, (void *)entry);
        } else if (!entry->used || !(entry->used->uses & PG_USE_BIT(REMOVE))) {
            /* A file that the program removes would be reported as gone at the next start. */
            copy_read(kept, plan, step, entry);
        }
    }
    if (first_stale)
        pg_say("the bundle's plan leaves out %u of its files, such as %s, since they have changed; "
               "record and make the plan again",
               g_hash_table_size(stale), first_stale);
    return reads;
}

static void place(PgBundle *bundle, GHashTable *placed, const PgBundleEntry *entry)
{
    if (entry && g_hash_table_add(placed, (void *)entry))
        g_ptr_array_add(bundle->layout, (void *)entry);
}

/* The folders come first, so that each entry follows the folder that it is in. */
static void lay_out(PgBundle *bundle, const PgFetchPlan *plan)
{
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    bundle->layout = g_ptr_array_new();
    for (guint i = 0; i < bundle->entries->len; i++)
        if (S_ISDIR(((const PgBundleEntry *)bundle->entries->pdata[i])->mode))
            place(bundle, placed, bundle->entries->pdata[i]);
    place(bundle, placed, pg_bundle_find(bundle, PG_BUNDLE_PREFETCHER));
    place(bundle, placed, pg_bundle_find(bundle, PG_BUNDLE_PLAN));
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].action == PG_FETCH_READ)
            place(bundle, placed, find_subject(bundle, &plan->steps[i]));
    for (guint i = 0; i < bundle->entries->len; i++)
        place(bundle, placed, bundle->entries->pdata[i]);
}

gboolean pg_bundle_add_plan(PgBundle *bundle, const PgFetchPlan *plan, GBytes *prefetcher,
                            GError **error)
{
    g_auto(PgFetchPlan) kept = {0};
    if (!restrict_plan(&kept, plan, bundle))
        return pg_fail(
            error, PG_ERROR_FAILED,
            "the plan reads none of the bundle's files; make it from the same recording, "
            "with pagein prefetch make");
    g_autoptr(GBytes) text = g_string_free_to_bytes(pg_fetch_plan_text(&kept, NULL));
    if (!pg_bundle_put(bundle, PG_BUNDLE_PLAN, 0644, text, error) ||
        !pg_bundle_put(bundle, PG_BUNDLE_PREFETCHER, 0755, prefetcher, error))
        return FALSE;
    lay_out(bundle, plan);
    return TRUE;
}
