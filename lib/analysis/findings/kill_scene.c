#include "lib/analysis/findings/kill_scene.h"

#include "lib/analysis/findings/growth.h"
#include "lib/base/compare.h"

/* Only this many of the processes that have grown most are looked at page by page. */
#define MAX_EXAMINED 64
/* Growth that comes after a pause of this length, and is no small part of all, is a new stretch. */
#define MIN_PAUSE_NS (3 * PG_SECOND_NS)
#define MIN_STRETCH_PART 5
/* So little growth does not end a pause, since some process always grows a little. */
#define TRICKLE_PART 50
#define EARLIER_NS (30 * PG_SECOND_NS)

/* Memory that was brought in at one time by one piece of code, and is still held. */
typedef struct {
    const PgParty *party;
    const PgActor *actor; /* It is NULL for a neighbour. */
    uint32_t pid;
    uint64_t size_bytes;
    PgGrowthRun run;
} Piece;

static int compare_growth(const void *left, const void *right)
{
    const PgActor *a = *(PgActor *const *)left;
    const PgActor *b = *(PgActor *const *)right;
    return PG_COMPARE(b->grown_pages, a->grown_pages)
               ?: PG_COMPARE(a->process->space, b->process->space);
}

/* Returns all the memory that the processes have. */
static uint64_t gather_actors(const PgInquiry *inquiry, const PgActor *victim, const char *cgroup,
                              GArray *pieces, uint64_t *step_count)
{
    g_autoptr(GPtrArray) actors = g_ptr_array_new();
    uint64_t held_pages = 0;
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, inquiry->actors);
         g_hash_table_iter_next(&each, NULL, &value); ++*step_count) {
        const PgActor *actor = value;
        if (actor != victim && (actor->was_killed || actor->process->ended ||
                                !pg_cgroup_is_within(actor->party->cgroup, cgroup)))
            continue;
        held_pages += actor->process->pages_by_state[PG_PAGE_RESIDENT] +
                      (actor->process->resident_bytes >> inquiry->model->page_shift);
        if (actor->growth && actor->growth->len)
            g_ptr_array_add(actors, value);
    }
    g_ptr_array_sort(actors, compare_growth);
    for (guint i = 0; i < MIN(actors->len, MAX_EXAMINED); i++) {
        const PgActor *actor = actors->pdata[i];
        g_autoptr(GArray) runs = pg_growth_kept(actor);
        *step_count += actor->known_pages + actor->growth->len;
        for (guint n = 0; n < actor->growth->len; n++) {
            const PgGrowthRun *run = &g_array_index(runs, PgGrowthRun, n);
            Piece piece = {actor->party, actor, actor->process->pid,
                           pg_inquiry_bytes(inquiry, run->pages), *run};
            if (run->is_growth && run->pages)
                g_array_append_val(pieces, piece);
        }
    }
    return pg_inquiry_bytes(inquiry, held_pages);
}

/* Returns all that the neighbours have grown. */
static uint64_t gather_neighbours(const PgInquiry *inquiry, const char *cgroup, GArray *pieces)
{
    uint64_t held_bytes = 0;
    const GPtrArray *parties = pg_demand_parties(inquiry->demand);
    for (guint i = 0; i < parties->len; i++) {
        const PgParty *party = parties->pdata[i];
        if (!party->is_neighbour || !party->held_bytes ||
            !pg_cgroup_is_within(party->cgroup, cgroup))
            continue;
        held_bytes += party->held_bytes;
        /* Only the ends of its growth are known, so it is spread evenly between them. */
        const uint64_t part_count = 16;
        uint64_t step_ns = (party->grew_ns - party->first_growth_ns) / part_count;
        for (uint64_t part = 0; part <= part_count; part++) {
            Piece piece = {party,
                           NULL,
                           GPOINTER_TO_UINT(party->surge.pids.leader),
                           party->held_bytes / (part_count + 1),
                           {.time_ns = party->first_growth_ns + part * step_ns}};
            g_array_append_val(pieces, piece);
        }
    }
    return held_bytes;
}

static int compare_times(const void *left, const void *right)
{
    return PG_COMPARE(((const Piece *)right)->run.time_ns, ((const Piece *)left)->run.time_ns);
}

/* Returns how many pieces, which are sorted with the latest first, make up the latest stretch. */
static guint find_stretch(const GArray *pieces, uint64_t now_ns)
{
    const Piece *all = (const Piece *)pieces->data;
    g_autofree uint64_t *sums = g_new0(uint64_t, pieces->len + 1);
    for (guint i = 0; i < pieces->len; i++)
        sums[i + 1] = sums[i] + all[i].size_bytes;
    for (guint count = 1; count < pieces->len; count++) {
        if (sums[count] < sums[pieces->len] / MIN_STRETCH_PART)
            continue;
        uint64_t from_ns = all[count - 1].run.time_ns;
        uint64_t pause_ns = pg_since(MAX(MIN_PAUSE_NS, (now_ns - from_ns) / 4), from_ns);
        size_t end = PG_FIRST_WHERE(i, pieces->len, all[i].run.time_ns < pause_ns);
        if (sums[MAX(end, count)] - sums[count] <= sums[count] / TRICKLE_PART)
            return count;
    }
    return pieces->len;
}

/*
 * Returns how many pieces the scene takes. A small last stretch is only the last straw if much more
 * grew shortly before it, and then the scene takes that too.
 */
static guint widen_stretch(const GArray *pieces, guint count)
{
    const Piece *all = (const Piece *)pieces->data;
    uint64_t sums[2] = {0};
    guint end = 0;
    for (; count && end < pieces->len &&
           pg_since(all[end].run.time_ns, all[count - 1].run.time_ns) < EARLIER_NS;
         end++)
        sums[end >= count] += all[end].size_bytes;
    return sums[1] > sums[0] / 2 * 3 ? end : count;
}

static const PgParty *main_party(const GArray *pieces, guint count)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    const PgParty *main = NULL;
    uint64_t main_bytes = 0;
    for (guint i = 0; i < count; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);
        uint64_t size_bytes = pg_tally_by_key(sizes, piece->party, piece->size_bytes);
        main = size_bytes > main_bytes ? piece->party : main;
        main_bytes = MAX(main_bytes, size_bytes);
    }
    return main;
}

static int compare_code(const void *left, const void *right)
{
    const Piece *a = left;
    const Piece *b = right;
    return PG_COMPARE(a->party->number, b->party->number) ?: PG_COMPARE(a->pid, b->pid) ?:
           PG_COMPARE(a->run.stack, b->run.stack) ?: PG_COMPARE(a->run.ip, b->run.ip);
}

static void rank_grower(PgKillScene *scene, PgGrower grower)
{
    for (PgGrower *place = scene->growers; place < scene->growers + PG_MAX_GROWERS; place++) {
        PgGrower lesser = place->size_bytes < grower.size_bytes ? *place : grower;
        *place = place->size_bytes < grower.size_bytes ? grower : *place;
        grower = lesser;
    }
}

static guint hash_stack(const void *key)
{
    const PgSceneStack *stack = key;
    guint hash = g_direct_hash(stack->actor);
    for (guint i = 0; i < stack->frames->len; i++)
        hash = hash * 31 + g_direct_hash(stack->frames->pdata[i]);
    return hash;
}

static gboolean is_same_stack(const void *left, const void *right)
{
    const PgSceneStack *a = left;
    const PgSceneStack *b = right;
    return a->actor == b->actor && a->frames->len == b->frames->len &&
           memcmp(a->frames->pdata, b->frames->pdata, a->frames->len * sizeof(void *)) == 0;
}

static void stack_free(void *stack)
{
    g_ptr_array_unref(((PgSceneStack *)stack)->frames);
    g_free(stack);
}

/* Returns the entry for a piece's code. Stacks that differ only within functions share one. */
static PgSceneStack *stack_of(const PgInquiry *inquiry, GHashTable *set, GPtrArray *stacks,
                              const Piece *piece)
{
    g_autofree PgSite *sites = g_new(PgSite, PG_MAX_STACK_SITES);
    size_t depth =
        pg_names_stack(inquiry->pass->names, piece->actor->process,
                       (PgTrigger){.ip = piece->run.ip, .stack = piece->run.stack}, sites);
    g_autoptr(GPtrArray) frames = g_ptr_array_sized_new(depth);
    for (size_t i = 0; i < depth; i++)
        g_ptr_array_add(frames, (void *)sites[i].frame);
    PgSceneStack key = {piece->actor, 0, frames};
    PgSceneStack *stack = g_hash_table_lookup(set, &key);
    if (!stack) {
        stack = g_memdup2(&key, sizeof key);
        g_ptr_array_ref(frames);
        g_hash_table_add(set, stack);
        g_ptr_array_add(stacks, stack);
    }
    return stack;
}

static int compare_stacks(const void *left, const void *right)
{
    return PG_COMPARE((*(PgSceneStack *const *)right)->size_bytes,
                      (*(PgSceneStack *const *)left)->size_bytes);
}

static void sum_up(const PgInquiry *inquiry, PgKillScene *scene, GArray *pieces)
{
    g_array_sort(pieces, compare_code);
    const Piece *all = (const Piece *)pieces->data;
    g_autoptr(GPtrArray) stacks = g_ptr_array_new_with_free_func(stack_free);
    g_autoptr(GHashTable) set = g_hash_table_new(hash_stack, is_same_stack);
    PgSceneStack *stack = NULL;
    PgGrower grower = {0};
    uint64_t process_bytes = 0;
    uint64_t largest_bytes = 0;
    for (guint i = 0; i < pieces->len; i++) {
        const Piece *more = &all[i];
        if (more->party != grower.party) {
            rank_grower(scene, grower);
            grower = (PgGrower){.party = more->party, .from_ns = UINT64_MAX};
            largest_bytes = 0;
        }
        gboolean is_next_process = !grower.process_count || more->pid != more[-1].pid;
        grower.process_count += is_next_process;
        process_bytes = (is_next_process ? 0 : process_bytes) + more->size_bytes;
        grower.pid = process_bytes > largest_bytes ? more->pid : grower.pid;
        largest_bytes = MAX(largest_bytes, process_bytes);
        grower.from_ns = MIN(grower.from_ns, more->run.time_ns);
        grower.size_bytes += more->size_bytes;
        scene->grown_bytes += more->size_bytes;
        if (!more->actor || (more->actor->swing.time_ns && !more->run.ip))
            continue;
        if (!stack || compare_code(&all[i - 1], &all[i]) != 0)
            stack = stack_of(inquiry, set, stacks, &all[i]);
        stack->size_bytes += more->size_bytes;
    }
    rank_grower(scene, grower);
    g_ptr_array_sort(stacks, compare_stacks);
    for (guint i = 0; i < MIN(stacks->len, PG_MAX_GROWN_STACKS); i++) {
        stack = stacks->pdata[i];
        if (stack->size_bytes >= scene->grown_bytes / TRICKLE_PART)
            scene->stacks[i] =
                (PgSceneStack){stack->actor, stack->size_bytes, g_ptr_array_ref(stack->frames)};
    }
}

PgKillScene pg_kill_scene(const PgInquiry *inquiry, const PgActor *victim, const char *cgroup,
                          uint64_t *step_count)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    PgKillScene scene = {.held_bytes = gather_actors(inquiry, victim, cgroup, pieces, step_count),
                         .from_ns = inquiry->model->time_ns};
    scene.held_bytes += gather_neighbours(inquiry, cgroup, pieces);
    g_array_sort(pieces, compare_times);
    guint count = find_stretch(pieces, inquiry->model->time_ns);
    scene.last_grower = main_party(pieces, count);
    g_array_set_size(pieces, widen_stretch(pieces, count));
    if (pieces->len)
        scene.from_ns = g_array_index(pieces, Piece, pieces->len - 1).run.time_ns;
    sum_up(inquiry, &scene, pieces);
    return scene;
}

void pg_kill_scene_clear(PgKillScene *scene)
{
    for (int i = 0; i < PG_MAX_GROWN_STACKS; i++)
        g_clear_pointer(&scene->stacks[i].frames, g_ptr_array_unref);
}
