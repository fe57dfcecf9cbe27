#include "lib/analysis/flame/flame.h"

#include <string.h>

#include "lib/analysis/diff/counterparts.h"
#include "lib/base/printable.h"

typedef enum {
    SIDE_ONLY,
    SIDE_BEFORE,
    SIDE_AFTER
} Side;

typedef struct {
    PgFlame *root;
    GHashTable *nodes; /* This is the set of all nodes but the root. */
    gboolean has_causes;
    Side side;             /* This is the run whose rows are being added. */
    GHashTable *new_paths; /* It maps paths of the earlier run to those of the later, or is NULL. */
} Builder;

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

static Builder begin(gboolean has_causes)
{
    return (Builder){.root = new_node((PgFlame){.name = g_strdup("all"), .file = g_strdup("")}),
                     .nodes = g_hash_table_new(hash_node, is_same_node),
                     .has_causes = has_causes};
}

static void weigh(const Builder *builder, PgFlame *node, uint64_t weight)
{
    node->weight += weight;
    node->before += builder->side == SIDE_BEFORE ? weight : 0;
    node->after += builder->side == SIDE_AFTER ? weight : 0;
}

/* Adds weight to a child of `parent`. If `label` is NULL, the child is named for its file. */
static PgFlame *descend(const Builder *builder, PgFlame *parent, const char *label,
                        const char *path, uint64_t weight)
{
    if (path && builder->side == SIDE_BEFORE)
        path = g_hash_table_lookup(builder->new_paths, path) ?: path;
    g_autofree char *label_of_file = label ? NULL : pg_stack_frame_label_of_file(path);
    g_autofree char *file = pg_printable_basename(path ?: "");
    g_autofree char *name = pg_printable(label ?: label_of_file);
    if (label && builder->side != SIDE_ONLY)
        pg_usage_cut_suffixes(name);
    PgFlame *node = g_hash_table_lookup(builder->nodes,
                                        &(PgFlame){.name = name, .file = file, .parent = parent});
    if (!node) {
        node = new_node((PgFlame){
            .name = g_steal_pointer(&name), .file = g_steal_pointer(&file), .parent = parent});
        g_ptr_array_add(parent->children, node);
        g_hash_table_add(builder->nodes, node);
    }
    weigh(builder, node, weight);
    return node;
}

/* Adds weight to a stack below `node`, and returns the node of its innermost frame. */
static PgFlame *descend_stack(const Builder *builder, PgFlame *node,
                              const PgStackFrame *const *frames, uint32_t depth, uint64_t weight)
{
    for (uint32_t i = depth; i-- > 0;) {
        const PgStackFrame *frame = frames[i];
        gboolean is_named_for_file = frame->file && !frame->function;
        node = descend(builder, node, is_named_for_file ? NULL : frame->label, frame->file, weight);
    }
    return node;
}

static void add_row(const Builder *builder, const PgRow *row, uint64_t weight)
{
    weigh(builder, builder->root, weight);
    PgFlame *node = descend_stack(builder, builder->root, row->frames, row->depth, weight);
    gboolean has_causes = builder->has_causes && row->cause_faults;
    for (Pagein__Cause cause = 1; has_causes && cause < PG_CAUSE_COUNT; cause++) {
        if (!row->cause_faults[cause])
            continue;
        g_autofree char *label = g_strdup_printf("[%s]", pg_cause_name(cause));
        descend(builder, node, label, NULL, row->cause_faults[cause]);
    }
    if (row->depth)
        return;
    node = descend(builder, node, NULL, row->file, weight);
    if (row->name)
        descend(builder, node, row->name, row->file, weight);
}

static void add_rows(const Builder *builder, const PgRows *rows, uint64_t whole_weight)
{
    uint64_t added = 0;
    for (guint i = 0; i < rows->rows->len; i++) {
        const PgRow *row = &g_array_index(rows->rows, PgRow, i);
        uint64_t weight = pg_counts_page_ins(&row->counts);
        if (weight)
            add_row(builder, row, weight);
        added += weight;
    }
    if (whole_weight > added) {
        descend(builder, builder->root, "[no stack]", NULL, whole_weight - added);
        weigh(builder, builder->root, whole_weight - added);
    }
}

static void add_summary(const Builder *builder, PgSummary *summary, const PgFilter *processes,
                        gboolean has_stacks)
{
    PgQuery query = {.view = has_stacks ? PG_VIEW_STACK : PG_VIEW_FUNCTION, .processes = processes};
    g_autoptr(PgRows) code = pg_summary_rows(summary, &query);
    query.view = PG_VIEW_FUNCTION;
    query.max_rows = 1;
    g_autoptr(PgRows) all = pg_summary_rows(summary, &query);
    add_rows(builder, code, pg_counts_page_ins(&all->total.counts));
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

static PgFlame *end(const Builder *builder)
{
    g_hash_table_unref(builder->nodes);
    sort(builder->root);
    return builder->root;
}

PgFlame *pg_flame_of_summary(PgSummary *summary, const PgFilter *processes, gboolean has_stacks)
{
    Builder builder = begin(TRUE);
    add_summary(&builder, summary, processes, has_stacks);
    return end(&builder);
}

const char *pg_flame_trunk(PgOwnerKind kind)
{
    static const char *const trunks[PG_OWNER_KIND_COUNT] = {[PG_OWNER_FREED] = "[freed]",
                                                            [PG_OWNER_FILE] = "[files]",
                                                            [PG_OWNER_MAPPING] =
                                                                "[resident before the run]",
                                                            [PG_OWNER_UNKNOWN] = "[no known code]"};
    return trunks[kind];
}

static void add_owner(const Builder *builder, const PgMemoryOwner *owner, uint64_t weight)
{
    PgFlame *node = builder->root;
    weigh(builder, node, weight);
    if (owner->program)
        node = descend(builder, node, owner->program, NULL, weight);
    if (pg_flame_trunk(owner->kind))
        node = descend(builder, node, pg_flame_trunk(owner->kind), NULL, weight);
    if (owner->depth)
        descend_stack(builder, node, owner->frames, owner->depth, weight);
    else
        descend(builder, node, owner->label, owner->kind == PG_OWNER_FILE ? owner->mapping : NULL,
                weight);
}

PgFlame *pg_flame_of_census(const PgCensus *census, PgAmount amount)
{
    Builder builder = begin(FALSE);
    for (guint i = 0; i < census->rows->len; i++) {
        const PgOwned *row = &g_array_index(census->rows, PgOwned, i);
        if (row->bytes[amount])
            add_owner(&builder, row->owner, row->bytes[amount]);
    }
    return end(&builder);
}

PgFlame *pg_flame_of_change(const PgUsage *before, const PgUsage *after)
{
    gboolean has_stacks =
        g_hash_table_size(before->model->stacks) && g_hash_table_size(after->model->stacks);
    g_autoptr(GHashTable) new_paths = pg_counterparts_find_paths(before, after);
    Builder builder = begin(pg_run_holds(before->model->header, PG_FACT(CAUSES)) &&
                            pg_run_holds(after->model->header, PG_FACT(CAUSES)));
    builder.new_paths = new_paths;
    builder.side = SIDE_BEFORE;
    add_summary(&builder, before->summary, NULL, has_stacks);
    builder.side = SIDE_AFTER;
    add_summary(&builder, after->summary, NULL, has_stacks);
    return end(&builder);
}
