#include "analysis/line_counts.h"

#include "analysis/place.h"

struct PgLineCounts {
    PgNames *names;
    GPtrArray *rows; /* in the order of their first event */
    GHashTable *set;
};

static guint hash_row(const void *key)
{
    const PgLineCount *row = key;
    return g_direct_hash(row->frames) ^ g_direct_hash(row->file);
}

static gboolean is_same_row(const void *left, const void *right)
{
    const PgLineCount *a = left;
    const PgLineCount *b = right;
    return a->frames == b->frames && a->file == b->file;
}

PgLineCounts *pg_line_counts_new(PgNames *names)
{
    PgLineCounts *counts = g_new(PgLineCounts, 1);
    *counts = (PgLineCounts){names, g_ptr_array_new_with_free_func(g_free),
                             g_hash_table_new(hash_row, is_same_row)};
    return counts;
}

void pg_line_counts_free(PgLineCounts *counts)
{
    g_hash_table_unref(counts->set);
    g_ptr_array_unref(counts->rows);
    g_free(counts);
}

void pg_line_counts_add(PgLineCounts *counts, const PgModel *model, const PgItem *item)
{
    if (item->kind != PG_KIND(TOUCH) && !pg_kind_is_fault(item->kind))
        return;
    const PgProcess *process = pg_model_process(model, item->space);
    if (!process || pg_event_is_valgrinds(process, &item->event))
        return;
    const PgMapping *code = pg_process_mapping(process, item->event.ip);
    const char *file =
        code && code->image ? code->image->path : pg_names_mapping(counts->names, code);
    PgLineCount key = {.frames = pg_names_frames(counts->names, code, item->event.ip),
                       .file = pg_names_intern(counts->names, file)};
    PgLineCount *row = g_hash_table_lookup(counts->set, &key);
    if (!row) {
        row = g_memdup2(&key, sizeof key);
        g_ptr_array_add(counts->rows, row);
        g_hash_table_add(counts->set, row);
    }
    row->touches += item->kind == PG_KIND(TOUCH);
    row->minor_faults += item->kind == PG_KIND(MINOR);
    row->major_faults += item->kind == PG_KIND(MAJOR);
}

static uint64_t activity(const void *entry)
{
    const PgLineCount *row = *(PgLineCount *const *)entry;
    return row->touches + row->minor_faults + row->major_faults;
}

static int compare_rows(const void *left, const void *right)
{
    return (activity(left) < activity(right)) - (activity(left) > activity(right));
}

GPtrArray *pg_line_counts_rows(const PgLineCounts *counts)
{
    GPtrArray *rows = g_ptr_array_copy(counts->rows, NULL, NULL);
    g_ptr_array_set_free_func(rows, NULL);
    g_ptr_array_sort(rows, compare_rows);
    return rows;
}
