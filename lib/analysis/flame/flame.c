#include "lib/analysis/flame/flame.h"

#include <string.h>

#include "lib/base/printable.h"

void pg_flame_free(PgFlame *flame)
{
    g_ptr_array_unref(flame->children);
    g_free(flame->name);
    g_free(flame->file);
    g_free(flame);
}

static PgFlame *new_node(PgFlame like)
{
    like.children = g_ptr_array_new_with_free_func((GDestroyNotify)pg_flame_free);
    return g_memdup2(&like, sizeof like);
}

static guint hash_node(const void *key)
{
    const PgFlame *node = key;
    return g_str_hash(node->name) ^ g_direct_hash(node->parent);
}

static gboolean is_same_node(const void *left, const void *right)
{
    const PgFlame *a = left;
    const PgFlame *b = right;
    return a->parent == b->parent && !strcmp(a->name, b->name) && !strcmp(a->file, b->file);
}

static PgFlame *descend(GHashTable *nodes, PgFlame *parent, const PgStackFrame *frame,
                        uint64_t weight)
{
    g_autofree char *file = pg_printable_basename(frame->file ?: "");
    g_autofree char *name = pg_printable(frame->label);
    PgFlame *node =
        g_hash_table_lookup(nodes, &(PgFlame){.name = name, .file = file, .parent = parent});
    if (!node) {
        node = new_node((PgFlame){
            .name = g_steal_pointer(&name), .file = g_steal_pointer(&file), .parent = parent});
        g_ptr_array_add(parent->children, node);
        g_hash_table_add(nodes, node);
    }
    node->weight += weight;
    return node;
}

static void add_cause(GHashTable *nodes, PgFlame *leaf, Pagein__Cause cause, uint64_t weight)
{
    g_autofree char *label = g_strdup_printf("[%s]", pg_cause_name(cause));
    descend(nodes, leaf, &(PgStackFrame){.label = label}, weight);
}

static int compare_weights(const void *left, const void *right)
{
    const PgFlame *a = *(PgFlame *const *)left;
    const PgFlame *b = *(PgFlame *const *)right;
    return a->weight != b->weight ? (a->weight < b->weight ? 1 : -1) : strcmp(a->name, b->name);
}

static void sort(PgFlame *flame)
{
    g_ptr_array_sort(flame->children, compare_weights);
    for (guint i = 0; i < flame->children->len; i++)
        sort(flame->children->pdata[i]);
}

PgFlame *pg_flame_new(const PgRows *rows, uint64_t whole_weight)
{
    PgFlame *root = new_node((PgFlame){.name = g_strdup("all"), .file = g_strdup("")});
    g_autoptr(GHashTable) nodes = g_hash_table_new(hash_node, is_same_node);
    for (guint i = 0; i < rows->rows->len; i++) {
        const PgRow *row = &g_array_index(rows->rows, PgRow, i);
        uint64_t weight = pg_counts_page_ins(&row->counts);
        if (weight == 0)
            continue;
        root->weight += weight;
        PgFlame *node = root;
        for (uint32_t frame = row->depth; frame-- > 0;)
            node = descend(nodes, node, row->frames[frame], weight);
        for (Pagein__Cause cause = 1; row->cause_faults && cause < PG_CAUSE_COUNT; cause++)
            if (row->cause_faults[cause])
                add_cause(nodes, node, cause, row->cause_faults[cause]);
        if (row->depth)
            continue;
        g_autofree char *file = pg_stack_frame_label_of_file(row->file);
        node = descend(nodes, node, &(PgStackFrame){.file = row->file, .label = file}, weight);
        if (row->name)
            descend(nodes, node, &(PgStackFrame){.file = row->file, .label = row->name}, weight);
    }
    if (whole_weight > root->weight) {
        descend(nodes, root, &(PgStackFrame){.label = "[no stack]"}, whole_weight - root->weight);
        root->weight = whole_weight;
    }
    sort(root);
    return root;
}
