#include "viewer/data/stripes.h"

#include <math.h>
#include <string.h>

#include "lib/base/compare.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "viewer/data/text.h"

#define STRIPE_PROBES 400
#define BUSY_SHARE 0.05 /* A process with this share of the dots is a group of its own. */

GHashTable *stripes_find_namesakes(const PgModel *model)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *namesakes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        void *space = GUINT_TO_POINTER(process->space);
        void *first = g_hash_table_lookup(firsts, pg_process_name(process));
        if (!first)
            g_hash_table_insert(firsts, (char *)pg_process_name(process), first = space);
        g_hash_table_insert(namesakes, space, first);
    }
    return namesakes;
}

static void group_dots(Dot *dots, guint count, GHashTable *namesakes)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < count; i++) {
        void *space = GUINT_TO_POINTER(dots[i].point.space);
        guint before = GPOINTER_TO_UINT(g_hash_table_lookup(counts, space));
        g_hash_table_insert(counts, space, GUINT_TO_POINTER(before + 1));
    }
    for (guint i = 0; i < count; i++) {
        void *space = GUINT_TO_POINTER(dots[i].point.space);
        gboolean is_busy =
            GPOINTER_TO_UINT(g_hash_table_lookup(counts, space)) >= BUSY_SHARE * count;
        void *leader = is_busy ? space : g_hash_table_lookup(namesakes, space) ?: space;
        dots[i].group = 2 * (uint64_t)GPOINTER_TO_UINT(leader) + !is_busy;
    }
}

/*
 * Within a group, the pages of each process come first, and then the pages that any of them read.
 */
static int compare_dots(const void *left, const void *right)
{
    const Dot *a = left;
    const Dot *b = right;
    gboolean is_read = plot_point_is_read(&a->point);
    return PG_COMPARE(a->group, b->group)
               ?: PG_COMPARE(is_read, plot_point_is_read(&b->point))
               ?: (is_read ? 0 : PG_COMPARE(a->point.space, b->point.space))
               ?: PG_COMPARE(a->point.page_index, b->point.page_index);
}

static guint end_of_group(const Dot *dots, guint count, guint first)
{
    return first + PG_FIRST_WHERE(i, count - first, dots[first + i].group != dots[first].group);
}

/* A group's height goes by the square root of its pages, so that a small one can be seen too. */
void stripes_place_dots(GArray *array, GHashTable *namesakes)
{
    Dot *dots = (Dot *)array->data;
    group_dots(dots, array->len, namesakes);
    g_array_sort(array, compare_dots);
    float top = 0;
    for (guint first = 0, end; first < array->len; first = end) {
        end = end_of_group(dots, array->len, first);
        float rank = 0;
        for (guint i = first; i < end; i++) {
            rank += i > first && compare_dots(&dots[i - 1], &dots[i]) != 0 ? 1 : 0;
            dots[i].height = rank;
        }
        float height = sqrtf(rank + 1);
        for (guint i = first; i < end; i++)
            dots[i].height = top + (dots[i].height + 0.5f) / height;
        top += height;
    }
    for (guint i = 0; i < array->len; i++)
        dots[i].height /= top;
}

/* Begins a stripe at the dot with this index, and takes over `name`. */
static void add_stripe(Chart *chart, guint index, char *name)
{
    const Dot *dots = (const Dot *)chart->dots->data;
    Stripe stripe = {0, 1, name};
    if (chart->stripes->len) {
        stripe.top = (dots[index - 1].height + dots[index].height) / 2;
        g_array_index(chart->stripes, Stripe, chart->stripes->len - 1).bottom = stripe.top;
    }
    g_array_append_val(chart->stripes, stripe);
}

static gboolean has_several_spaces(const Dot *dots, guint count)
{
    for (guint i = 1; i < count; i++)
        if (dots[i].point.space != dots[0].point.space)
            return TRUE;
    return FALSE;
}

/* The dots are a sample, so they cannot tell how many processes share a name. */
static void name_groups(Chart *chart, const Session *session)
{
    const Dot *dots = (const Dot *)chart->dots->data;
    for (guint first = 0, end; first < chart->dots->len; first = end) {
        end = end_of_group(dots, chart->dots->len, first);
        uint32_t space = dots[first].point.space;
        const PgProcess *process = pg_model_process(session->run->head, space);
        g_autofree char *name = process ? pg_printable(pg_process_name(process)) : NULL;
        add_stripe(chart, first,
                   name && has_several_spaces(&dots[first], end - first)
                       ? g_steal_pointer(&name)
                       : text_process(session, space));
    }
}

static void name_mappings(Chart *chart, const Session *session, const uint64_t *positions)
{
    float next_probe = 0;
    const char *last = NULL;
    for (guint i = 0; i < chart->dots->len; i++) {
        const Dot *dot = &g_array_index(chart->dots, Dot, i);
        if (dot->height < next_probe)
            continue;
        next_probe = dot->height + 1.0f / STRIPE_PROBES;
        Event event = {positions[dot->bucket], {.space = dot->point.space}};
        uint64_t address = dot->point.page_index << session->run->head->page_shift;
        g_autofree char *name = plot_point_is_read(&dot->point)
                                    ? g_strdup("read from files")
                                    : text_mapping(session, &event, address);
        if (g_strcmp0(last, name) == 0)
            continue;
        last = name;
        add_stripe(chart, i, g_steal_pointer(&name));
    }
}

void stripes_name(Chart *chart, const Session *session, const uint64_t *positions)
{
    if (has_several_spaces((const Dot *)chart->dots->data, chart->dots->len))
        name_groups(chart, session);
    else
        name_mappings(chart, session, positions);
}

char *stripes_describe(const Chart *chart)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < chart->stripes->len; i++) {
        const Stripe *stripe = &g_array_index(chart->stripes, Stripe, i);
        g_autofree char *share = pg_format_share(stripe->bottom - stripe->top);
        if (stripe->bottom - stripe->top >= 0.01f)
            g_string_append_printf(text, "%s%s: %s of the height", text->len ? "\n" : "",
                                   stripe->name, share);
    }
    return g_strdup(text->str);
}
