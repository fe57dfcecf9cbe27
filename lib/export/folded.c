#include "lib/export/folded.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/printable.h"

/* The format has no quoting, and Rust's and Java's names have semicolons. */
static void append_frame(GString *line, const char *name)
{
    g_autofree char *printable = pg_printable(*name ? name : "?");
    if (line->len)
        g_string_append_c(line, ';');
    g_string_append(line, g_strdelimit(printable, ";", ':'));
}

/* Appends the outermost function first. */
static void append_inlined(GString *line, const PgStackFrame *frame)
{
    if (frame->inlined_in)
        append_inlined(line, frame->inlined_in);
    append_frame(line, frame->label);
}

/* A number at the end of the stack would be read as the first count of a differential graph. */
static char *finish_stack(GString *line)
{
    char *space = strrchr(line->str, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    return g_string_free(line, FALSE);
}

static char *fold(const PgSample *sample, gboolean with_cause)
{
    GString *line = g_string_new(NULL);
    append_frame(line, pg_process_name(sample->process));
    for (size_t i = sample->depth; i-- > 0;)
        append_inlined(line, sample->sites[i]->frame);
    if (with_cause)
        g_string_append_printf(line, ";[%s]",
                               sample->cause ? pg_cause_name(sample->cause) : "unknown cause");
    return finish_stack(line);
}

static char *fold_owner(const PgProfile *profile, const PgMemoryOwner *owner)
{
    GString *line = g_string_new(NULL);
    g_autoptr(GArray) frames = pg_profile_owner_frames(profile, owner);
    if (owner->program)
        append_frame(line, owner->program);
    for (guint i = frames->len; i-- > 0;)
        append_frame(line, g_array_index(frames, PgStackFrame, i).label);
    return finish_stack(line);
}

static int compare_lines(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    return strcmp(left, right);
}

static gboolean write_line(void *line, void *count, void *out)
{
    fprintf(out, "%s %" PRIu64 "\n", (const char *)line, *(const uint64_t *)count);
    return FALSE;
}

/* This takes `line` over. */
static void add_line(GTree *counts, char *line, uint64_t value)
{
    uint64_t *count = g_tree_lookup(counts, line);
    if (count)
        g_free(line);
    else
        g_tree_insert(counts, line, count = g_new0(uint64_t, 1));
    *count += value;
}

void pg_folded_write(FILE *out, const PgProfile *profile, PgSampleType type, gboolean with_causes)
{
    g_autoptr(GTree) counts = g_tree_new_full(compare_lines, NULL, g_free, g_free);
    for (guint i = 0; i < profile->samples->samples->len; i++) {
        const PgSample *sample = profile->samples->samples->pdata[i];
        uint64_t value = pg_profile_sample_value(profile, sample, type);
        if (value)
            add_line(counts, fold(sample, with_causes), value);
    }
    for (guint i = 0; profile->census && i < profile->census->rows->len; i++) {
        const PgOwned *row = &g_array_index(profile->census->rows, PgOwned, i);
        uint64_t value = pg_profile_owner_value(row, type);
        if (value)
            add_line(counts, fold_owner(profile, row->owner), value);
    }
    g_tree_foreach(counts, write_line, out);
}
