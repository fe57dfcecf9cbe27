#include "probe/heap/sites.h"

#include "probe/ebpf/bpf/shared.h"

#define ROOT_TAG UINT32_MAX

/*
 * A program may have a hundred thousand sites, whose stacks differ in a few inner frames. So they
 * are kept as a tree, from the outermost frame in. A root's value is the stack's end. Any other
 * node's is an address if its tag is 0, and otherwise a script's file and function, whose line is
 * the tag less 1.
 */
typedef struct Node {
    const struct Node *caller;
    uint64_t value;
    uint32_t tag;
} Node;

struct ProbeSites {
    GHashTable *nodes; /* the set of all nodes, which forked processes share */
    GPtrArray *leaves; /* by site, the Node of the innermost frame, or NULL */
};

static guint hash_node(const void *data)
{
    const Node *node = data;
    return probe_mix((uintptr_t)node->caller + node->tag, node->value << 16 | node->value >> 48);
}

static gboolean is_same_node(const void *left, const void *right)
{
    const Node *a = left, *b = right;
    return a->caller == b->caller && a->value == b->value && a->tag == b->tag;
}

ProbeSites *probe_sites_new(void)
{
    ProbeSites *sites = g_new(ProbeSites, 1);
    *sites = (ProbeSites){g_hash_table_new_full(hash_node, is_same_node, g_free, NULL),
                          g_ptr_array_new()};
    return sites;
}

ProbeSites *probe_sites_copy(const ProbeSites *sites)
{
    ProbeSites *copy = g_new(ProbeSites, 1);
    *copy =
        (ProbeSites){g_hash_table_ref(sites->nodes), g_ptr_array_copy(sites->leaves, NULL, NULL)};
    return copy;
}

void probe_sites_free(ProbeSites *sites)
{
    g_hash_table_unref(sites->nodes);
    g_ptr_array_unref(sites->leaves);
    g_free(sites);
}

const PgStack *probe_sites_stack(const ProbeSites *sites, uint32_t site, ProbeSiteStack *room)
{
    const Node *node = site < sites->leaves->len ? sites->leaves->pdata[site] : NULL;
    if (!node)
        return NULL;
    PgStack *stack = &room->stack;
    *stack = (PgStack){.ips = room->ips, .scripts = room->scripts};
    for (; node->caller; node = node->caller) {
        if (node->tag)
            room->scripts[stack->script_count++] =
                (PgScriptFrame){stack->depth - 1, node->value >> 32, node->value, node->tag - 1};
        else
            room->ips[stack->depth++] = node->value;
    }
    stack->end = node->value;
    return stack;
}

static const Node *add_node(ProbeSites *sites, Node wanted)
{
    Node *node = g_hash_table_lookup(sites->nodes, &wanted);
    if (!node)
        g_hash_table_add(sites->nodes, node = g_memdup2(&wanted, sizeof wanted));
    return node;
}

static void set_stack(ProbeSites *sites, uint32_t site, const PgStack *stack)
{
    const Node *node = add_node(sites, (Node){NULL, stack->end, ROOT_TAG});
    for (uint32_t i = stack->depth, left_count = stack->script_count; i-- > 0;) {
        while (left_count && stack->scripts[left_count - 1].position == i) {
            const PgScriptFrame *frame = &stack->scripts[--left_count];
            node = add_node(sites, (Node){node, (uint64_t)frame->file << 32 | frame->function,
                                          frame->line + 1});
        }
        node = add_node(sites, (Node){node, stack->ips[i], 0});
    }
    if (site >= sites->leaves->len)
        g_ptr_array_set_size(sites->leaves, (int)site + 1);
    sites->leaves->pdata[site] = (void *)node;
}

static gboolean is_same_line(const PgScriptFrame *a, const PgScriptFrame *b)
{
    return a->file == b->file && a->function == b->function && a->line == b->line;
}

/* Returns the inner part of `old` that holds for `seen` too. It borrows the arrays of `old`. */
static PgStack common_part(const PgStack *old, const PgStack *seen)
{
    uint32_t depth = 0, line_count = 0;
    while (depth < MIN(old->depth, seen->depth) && old->ips[depth] == seen->ips[depth])
        depth++;
    while (line_count < MIN(old->script_count, seen->script_count) &&
           is_same_line(&old->scripts[line_count], &seen->scripts[line_count]))
        line_count++;
    /* A stack that merely ends sooner contradicts nothing. */
    depth = depth == seen->depth ? old->depth : depth;
    if (line_count < MIN(old->script_count, seen->script_count))
        depth = MIN(depth, old->scripts[line_count].position + 1);
    else
        line_count = old->script_count;
    /* One line of a script may allocate by several ways, and the line is what matters. */
    if (line_count && seen->script_count)
        depth = MAX(depth, old->scripts[0].position + 1);
    while (line_count && old->scripts[line_count - 1].position >= depth)
        line_count--;
    return (PgStack){old->ips, depth, old->scripts, line_count, PG_STACK_END(CUT_SHORT)};
}

void probe_sites_see(ProbeSites *sites, uint32_t site, const PgStack *stack)
{
    ProbeSiteStack room;
    const PgStack *old = probe_sites_stack(sites, site, &room);
    /* The probe finds an interpreter a moment after it has started. */
    if (!old ||
        (!old->script_count && stack->script_count && old->end != PG_STACK_END(CUT_SHORT))) {
        set_stack(sites, site, stack);
        return;
    }
    PgStack common = common_part(old, stack);
    if (common.depth && (common.depth < old->depth || common.script_count < old->script_count))
        set_stack(sites, site, &common);
}
