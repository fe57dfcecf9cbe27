#include "probe/heap/sites.h"

#include <string.h>

struct ProbeSites {
    GPtrArray *boxes; /* By site, a counted box that holds a pointer to a PgStack, or else NULL. */
};

static void clear_box(void *box)
{
    g_free(*(PgStack **)box);
}

static void release_box(void *box)
{
    if (box)
        g_rc_box_release_full(box, clear_box);
}

static void *share_box(const void *box, void *data G_GNUC_UNUSED)
{
    return box ? g_rc_box_acquire((void *)box) : NULL;
}

ProbeSites *probe_sites_new(void)
{
    ProbeSites *sites = g_new(ProbeSites, 1);
    sites->boxes = g_ptr_array_new_with_free_func(release_box);
    return sites;
}

ProbeSites *probe_sites_copy(const ProbeSites *sites)
{
    ProbeSites *copy = g_new(ProbeSites, 1);
    copy->boxes = g_ptr_array_copy(sites->boxes, share_box, NULL);
    return copy;
}

void probe_sites_free(ProbeSites *sites)
{
    g_ptr_array_unref(sites->boxes);
    g_free(sites);
}

const PgStack *probe_sites_stack(const ProbeSites *sites, uint32_t site)
{
    PgStack **box = site < sites->boxes->len ? sites->boxes->pdata[site] : NULL;
    return box ? *box : NULL;
}

static void set_stack(ProbeSites *sites, uint32_t site, const PgStack *stack)
{
    if (site >= sites->boxes->len)
        g_ptr_array_set_size(sites->boxes, (int)site + 1);
    PgStack **box = g_rc_box_new(PgStack *);
    *box = pg_stack_copy(stack);
    release_box(sites->boxes->pdata[site]);
    sites->boxes->pdata[site] = box;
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
    const PgStack *old = probe_sites_stack(sites, site);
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
