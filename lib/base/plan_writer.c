/* Writes the text of a prefetch plan. */
#include <inttypes.h>

#include "lib/base/plan.h"
#include "lib/base/printable.h"

#define SECOND_NS UINT64_C(1000000000)

static void write_path(const char *path, GString *out)
{
    g_autoptr(GString) word = g_string_new(path);
    g_string_replace(word, "\\", "\\x5c", 0);
    g_string_replace(word, " ", "\\x20", 0);
    g_autofree char *printable = pg_printable(word->str);
    g_string_append_printf(out, " %s", printable);
}

static void write_size(char before, uint64_t size_bytes, GString *out)
{
    if (size_bytes && size_bytes % 1024 == 0)
        g_string_append_printf(out, "%c%" PRIu64 "K", before, size_bytes / 1024);
    else
        g_string_append_printf(out, "%c%" PRIu64, before, size_bytes);
}

static void write_size_and_time(const PgFetchFile *file, GString *out)
{
    if (file->has_size)
        g_string_append_printf(out, " size=%" PRIu64, file->size_bytes);
    if (file->has_time)
        g_string_append_printf(out, " time=%" PRIu64, file->modified_ns / SECOND_NS);
    if (file->has_time && file->modified_ns % SECOND_NS)
        g_string_append_printf(out, ".%09" PRIu64, file->modified_ns % SECOND_NS);
}

GString *pg_fetch_plan_text(const PgFetchPlan *plan, const char *comment)
{
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, PG_FETCH_PLAN_HEADER " %d\n", PG_FETCH_PLAN_VERSION);
    if (comment) {
        g_autofree char *printable = pg_printable(comment);
        g_string_append_printf(out, "# %s\n", printable);
    }
    g_autoptr(GHashTable) described = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < plan->step_count; i++) {
        const PgFetchStep *step = &plan->steps[i];
        g_string_append(out, pg_fetch_action_name(step->action));
        write_path(step->file->path, out);
        if (step->action == PG_FETCH_READ && g_hash_table_add(described, step->file))
            write_size_and_time(step->file, out);
        for (size_t n = 0; n < step->range_count; n++) {
            PgRange range = plan->ranges[step->first_range + n];
            write_size(' ', range.start, out);
            write_size('+', range.end - range.start, out);
        }
        g_string_append_c(out, '\n');
    }
    return out;
}
