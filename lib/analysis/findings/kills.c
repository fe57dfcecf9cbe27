#include "lib/analysis/findings/kills.h"

#include <signal.h>

#include "lib/analysis/findings/evictions.h"
#include "lib/analysis/findings/kill_scene.h"
#include "lib/analysis/findings/limits.h"
#include "lib/analysis/memory/census.h"
#include "lib/recording/bytes.h"

/* Kills under one limit that follow one another this closely are one finding. */
#define TOGETHER_NS (2 * PG_SECOND_NS)
/* Looking at kills may take this many steps for each that the model has taken. */
#define STEPS_FOR_EACH_STEP 16
#define FREE_STEPS 1000000
#define KEPT_OWNERS 5
#define NAMED_OWNERS 3
#define SMALL_OWNER_FRACTION 50
#define LOWERED_NS (5 * PG_SECOND_NS)

typedef struct {
    const PgActor *actor;
    const char *cgroup;
    uint64_t resident_bytes;
} Killed;

typedef struct {
    GArray *victims;    /* Killed */
    const char *cgroup; /* This is the interned cgroup of the limit, or "" for the machine. */
    uint64_t limit_bytes;
    uint64_t time_ns;
    uint64_t latest_ns;
    gboolean is_inferred; /* The run has no Kill notes. */
    gboolean is_examined;
    PgKillScene scene;
    GArray *owners; /* PgOwned, for the largest groups. It is NULL if they are not known. */
} Kill;

struct PgKills {
    GPtrArray *list;
    PgOwnerBook *book; /* It is NULL until the first kill. */
    uint64_t step_count;
};

static void kill_free(void *data)
{
    Kill *kill = data;
    g_array_unref(kill->victims);
    pg_kill_scene_clear(&kill->scene);
    g_clear_pointer(&kill->owners, g_array_unref);
    g_free(kill);
}

PgKills *pg_kills_new(void)
{
    PgKills *kills = g_new(PgKills, 1);
    *kills = (PgKills){.list = g_ptr_array_new_with_free_func(kill_free)};
    return kills;
}

void pg_kills_free(PgKills *kills)
{
    g_ptr_array_unref(kills->list);
    g_clear_pointer(&kills->book, pg_owner_book_free);
    g_free(kills);
}

/* Returns a new array of the largest groups of owners, among the processes that share the limit. */
static GArray *find_owners(const PgInquiry *inquiry, const PgActor *victim, const char *cgroup)
{
    PgKills *kills = inquiry->kills;
    g_autoptr(GArray) spaces = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, inquiry->actors);
         g_hash_table_iter_next(&each, NULL, &value);) {
        const PgActor *actor = value;
        if (actor == victim ||
            (!actor->was_killed && pg_cgroup_is_within(actor->party->cgroup, cgroup)))
            g_array_append_val(spaces, actor->process->space);
    }
    g_autoptr(PgFilter) filter = pg_filter_of_spaces((const uint32_t *)spaces->data, spaces->len);
    kills->book = kills->book ?: pg_owner_book_new(inquiry->model, inquiry->pass->names);
    g_autoptr(PgCensus) census =
        pg_census_take(inquiry->model, kills->book, &(PgCensusQuery){.filter = filter});
    kills->step_count += census->step_count;
    GArray *groups = pg_census_groups(census, PG_AMOUNT_RESIDENT);
    guint count = 0;
    while (count < MIN(groups->len, KEPT_OWNERS) &&
           g_array_index(groups, PgOwned, count).bytes[PG_AMOUNT_RESIDENT] >=
               census->bytes[PG_AMOUNT_RESIDENT] / SMALL_OWNER_FRACTION)
        count++;
    return g_array_set_size(groups, count);
}

static Kill *add_victim(PgInquiry *inquiry, PgActor *actor, const char *cgroup,
                        uint64_t resident_bytes)
{
    PgKills *kills = inquiry->kills;
    uint64_t now_ns = inquiry->model->time_ns;
    cgroup = pg_names_intern(inquiry->pass->names, cgroup);
    Kill *kill = kills->list->len ? kills->list->pdata[kills->list->len - 1] : NULL;
    /* A process that has started since the last kill has grown by itself, and is a new case. */
    if (!kill || kill->cgroup != cgroup || now_ns - kill->latest_ns > TOGETHER_NS ||
        actor->process->start_time_ns > kill->time_ns) {
        kill = g_new(Kill, 1);
        *kill = (Kill){.victims = g_array_new(FALSE, FALSE, sizeof(Killed)),
                       .cgroup = cgroup,
                       .time_ns = now_ns,
                       .is_examined = kills->step_count <
                                      FREE_STEPS + STEPS_FOR_EACH_STEP * inquiry->model->step_count,
                       .scene.from_ns = now_ns};
        if (kill->is_examined)
            kill->scene = pg_kill_scene(inquiry, actor, *cgroup ? cgroup : "/", &kills->step_count);
        /* A kill that is only inferred is seen once the victim's pages have gone. */
        if (kill->is_examined && !actor->process->ended &&
            pg_inquiry_holds(inquiry, PG_FACT(FRAMES)))
            kill->owners = find_owners(inquiry, actor, *cgroup ? cgroup : "/");
        g_ptr_array_add(kills->list, kill);
    }
    kill->latest_ns = now_ns;
    actor->was_killed = TRUE;
    Killed killed = {actor, actor->party->cgroup, resident_bytes};
    g_array_append_val(kill->victims, killed);
    return kill;
}

void pg_kills_observe(PgInquiry *inquiry, PgActor *actor, const Pagein__Kill *note)
{
    g_autofree char *cgroup = pg_bytes_dup(note->cgroup);
    if (!actor->was_killed)
        add_victim(inquiry, actor, cgroup, note->resident_bytes)->limit_bytes = note->limit_bytes;
}

void pg_kills_see_end(PgInquiry *inquiry, PgActor *actor)
{
    const PgProcess *process = actor->process;
    if (pg_inquiry_holds(inquiry, PG_FACT(KILLS)) ||
        process->ending != PAGEIN__ENDING__ENDING_SIGNAL || process->status != SIGKILL)
        return;
    /*
     * Anyone may send SIGKILL. It is taken for the kernel's only if the process was large and still
     * growing, while reclaim was at work and could not swap.
     */
    uint64_t now_ns = inquiry->model->time_ns;
    const uint64_t *pages = process->pages_by_state;
    gboolean by_cgroup = now_ns - pg_evictions_latest_ns(inquiry->evictions, TRUE) < TOGETHER_NS;
    gboolean by_machine =
        now_ns - pg_evictions_latest_ns(inquiry->evictions, FALSE) < TOGETHER_NS &&
        pages[PG_PAGE_RESIDENT] > inquiry->model->memory.frames.cell_count / 3;
    if ((by_cgroup || by_machine) && now_ns - actor->party->grew_ns < TOGETHER_NS &&
        actor->grown_pages >= actor->peak_pages / 10 * 9 &&
        actor->grown_pages >= pages[PG_PAGE_RESIDENT] / 2 &&
        !pg_evictions_is_swapping(inquiry->evictions))
        add_victim(inquiry, actor, by_machine ? "" : actor->party->cgroup,
                   pg_inquiry_bytes(inquiry, pages[PG_PAGE_RESIDENT]))
            ->is_inferred = TRUE;
}

static const PgStackFrame *copy_frame(PgDraft *draft, const PgStackFrame *frame)
{
    if (!frame)
        return NULL;
    PgStackFrame *copy = g_memdup2(frame, sizeof *frame);
    g_ptr_array_add(draft->findings->blocks, copy);
    const char **texts[] = {&copy->function, &copy->source, &copy->file, &copy->label};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] =
            *texts[i] ? g_string_chunk_insert_const(draft->findings->strings, *texts[i]) : NULL;
    copy->inlined_in = copy_frame(draft, frame->inlined_in);
    return copy;
}

static const PgStackFrame *const *copy_frames(PgDraft *draft, const PgStackFrame *const *frames,
                                              uint32_t depth)
{
    const PgStackFrame **copies = g_new(const PgStackFrame *, depth);
    g_ptr_array_add(draft->findings->blocks, copies);
    for (uint32_t n = 0; n < depth; n++)
        copies[n] = copy_frame(draft, frames[n]);
    return copies;
}

static void add_owners(PgDraft *draft, PgFinding *finding, const GArray *groups)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < groups->len; i++) {
        const PgOwned *row = &g_array_index(groups, PgOwned, i);
        const PgMemoryOwner *owner = row->owner;
        const char *program = owner->program ? pg_say_that(draft, "%s", owner->program) : NULL;
        PgKilledOwner kept = {{row->pid, program, row->bytes[PG_AMOUNT_RESIDENT], owner->depth,
                               copy_frames(draft, owner->frames, owner->depth)},
                              pg_owner_kind_name(owner->kind),
                              pg_say_that(draft, "%s", owner->label)};
        g_array_append_val(finding->owners, kept);
        if (i < NAMED_OWNERS)
            g_string_append_printf(text, "%s%s%s%s%s with %s",
                                   pg_say_separator(i, MIN(groups->len, NAMED_OWNERS)),
                                   pg_owner_prefix(owner), owner->label, program ? " in " : "",
                                   program ?: "", pg_say_size(draft, kept.stack.size_bytes));
    }
    if (text->len)
        PG_EVIDENCE(draft, finding, "At the kill, the largest %s %s.",
                    groups->len > 1 ? "owners were" : "owner was", text->str);
}

static void add_stacks(PgDraft *draft, PgFinding *finding, const PgKillScene *scene)
{
    for (int i = 0; i < PG_MAX_GROWN_STACKS && scene->stacks[i].frames; i++) {
        const PgSceneStack *stack = &scene->stacks[i];
        const PgStackFrame *const *frames = copy_frames(
            draft, (const PgStackFrame *const *)stack->frames->pdata, stack->frames->len);
        PgGrownStack grown = {stack->actor->process->pid,
                              pg_say_that(draft, "%s", stack->actor->party->name),
                              stack->size_bytes, stack->frames->len, frames};
        g_array_append_val(finding->stacks, grown);
    }
}

static const char *say_kill(PgDraft *draft, const PgFinding *finding, const Kill *kill)
{
    const Killed *first = &g_array_index(kill->victims, Killed, 0);
    const char *moment = pg_say_moment(draft, kill->time_ns);
    const char *whom = pg_say_that(
        draft, "%s (pid %u, %s resident)%s", g_array_index(finding->victims, PgVictim, 0).name,
        first->actor->process->pid, pg_say_size(draft, first->resident_bytes),
        kill->victims->len > 1
            ? pg_say_that(draft, " and %s",
                          pg_say_count(draft, kill->victims->len - 1, "other process"))
            : "");
    if (kill->is_inferred)
        return pg_say_that(draft,
                           "At %s, SIGKILL ended %s while %s. That is most likely the OOM killer, "
                           "though the run does not record kills.",
                           moment, whom,
                           *kill->cgroup ? "a cgroup was at its memory limit"
                                         : "the machine was out of memory");
    if (*kill->cgroup)
        return pg_say_that(
            draft,
            "At %s, the kernel killed %s, because the cgroup %s had reached its memory.max of %s.",
            moment, whom, kill->cgroup, pg_say_size(draft, kill->limit_bytes));
    return pg_say_that(draft,
                       "At %s, the kernel killed %s, because the machine had run out of memory.",
                       moment, whom);
}

static const char *say_grower(PgDraft *draft, const PgGrower *grower)
{
    return pg_say_that(draft, "%s (%s)", grower->party->name,
                       pg_say_who(draft, grower->pid, grower->process_count));
}

/* Returns the size of the memory that ran out, or 0 if the run does not give it. */
static uint64_t room_of(const PgDraft *draft, const Kill *kill)
{
    return *kill->cgroup ? kill->limit_bytes : pg_demand_memory_bytes(draft->inquiry->demand);
}

/*
 * Tells whether most of that memory was not the processes'. The kernel takes much of a machine's.
 */
static gboolean is_elsewhere(const PgDraft *draft, const Kill *kill)
{
    return kill->is_examined &&
           kill->scene.held_bytes < room_of(draft, kill) / (*kill->cgroup ? 2 : 3);
}

static gboolean has_one_grower(const PgDraft *draft, const Kill *kill)
{
    const PgGrower *main = kill->scene.growers;
    return main->party && main->party == kill->scene.last_grower &&
           main->size_bytes >= MAX(kill->scene.grown_bytes / 5 * 3, room_of(draft, kill) / 10);
}

static void list_growers(PgDraft *draft, PgFinding *finding, const PgKillScene *scene)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < PG_MAX_GROWERS && scene->growers[i].size_bytes > scene->grown_bytes / 100;
         i++) {
        const PgGrower *grower = &scene->growers[i];
        g_string_append_printf(text, "%s%s in %s", i ? ", " : "",
                               pg_say_size(draft, grower->size_bytes), say_grower(draft, grower));
        pg_draft_involve(draft, finding, grower->party);
    }
    if (text->len)
        PG_EVIDENCE(draft, finding, "Of the memory held at the kill, %s had come since %s: %s.",
                    pg_say_size(draft, scene->grown_bytes), pg_say_moment(draft, scene->from_ns),
                    text->str);
}

static void explain(PgDraft *draft, PgFinding *finding, const Kill *kill, PgLimit lowered)
{
    const PgKillScene *scene = &kill->scene;
    const PgGrower *main = scene->growers;
    gboolean has_cgroup = *kill->cgroup && !g_str_equal(kill->cgroup, "/");
    PgCulprit culprit = {0};
    finding->advice =
        has_cgroup
            ? pg_say_that(draft, "Raise the memory.max of %s, or run less in it.", kill->cgroup)
            : "Give the machine more memory or swap, or limit its cgroups with memory.max.";
    if (lowered.cgroup) {
        finding->text = pg_say_that(draft, "%s That limit had just been lowered.", finding->text);
    } else if (is_elsewhere(draft, kill)) {
        finding->text = pg_say_that(draft,
                                    "%s The recorded processes held only %s. The rest was in "
                                    "tmpfs, in the kernel or in other processes.",
                                    finding->text, pg_say_size(draft, scene->held_bytes));
        finding->advice =
            has_cgroup
                ? pg_say_that(
                      draft,
                      "See what %s holds in its memory.stat, above all under shmem and kernel.",
                      kill->cgroup)
                : "See what the machine holds in /proc/meminfo, above all under Shmem and Slab.";
    } else if (has_one_grower(draft, kill)) {
        finding->text = pg_say_that(draft, "%s %s had grown by %s in the %s before.", finding->text,
                                    say_grower(draft, main), pg_say_size(draft, main->size_bytes),
                                    pg_say_time(draft, kill->time_ns - main->from_ns));
        finding->advice = pg_say_that(
            draft, "See whether %s needs that memory. %s", main->party->name,
            has_cgroup ? pg_say_that(draft, "If it does, raise the memory.max of %s.", kill->cgroup)
                       : "If it does, give the machine more, or limit its cgroup with memory.max.");
        culprit = (PgCulprit){main->pid, main->party->name, main->party->cgroup, NULL};
    }
    if (has_cgroup)
        culprit.cgroup = kill->cgroup;
    if (culprit.name || culprit.cgroup)
        pg_draft_accuse(draft, finding, culprit);
}

static void draft_kill(PgDraft *draft, const Kill *kill)
{
    const PgInquiry *inquiry = draft->inquiry;
    PgLimit lowered = pg_limits_above(inquiry->limits, kill->cgroup,
                                      pg_since(LOWERED_NS / 2, kill->time_ns), kill->time_ns);
    /* A limit counts as lowered only if the growth was over by then. */
    if (lowered.cgroup != kill->cgroup || !lowered.set_ns ||
        kill->scene.from_ns + PG_SECOND_NS > lowered.set_ns ||
        !g_str_equal(lowered.setting, "memory.max"))
        lowered.cgroup = NULL;
    uint64_t from_ns = lowered.cgroup                ? MIN(lowered.set_ns, kill->time_ns)
                       : is_elsewhere(draft, kill)   ? kill->time_ns
                       : has_one_grower(draft, kill) ? kill->scene.growers->from_ns
                                                     : kill->scene.from_ns;
    PgFinding *finding = pg_draft_begin(draft, PG_FINDING_OOM_KILL, from_ns, kill->latest_ns);
    finding->knows_wait = TRUE;
    for (guint i = 0; i < kill->victims->len; i++) {
        const Killed *killed = &g_array_index(kill->victims, Killed, i);
        uint64_t waited_ns = pg_actor_waited_since(killed->actor, finding->from_ns);
        pg_draft_add_victim(draft, finding, killed->actor, killed->cgroup, waited_ns);
        finding->waited_ns += waited_ns;
    }
    finding->text = say_kill(draft, finding, kill);
    explain(draft, finding, kill, lowered);
    if (kill->owners && !is_elsewhere(draft, kill))
        add_owners(draft, finding, kill->owners);
    list_growers(draft, finding, &kill->scene);
    if (!is_elsewhere(draft, kill))
        add_stacks(draft, finding, &kill->scene);
    if (!kill->is_examined)
        PG_EVIDENCE(draft, finding,
                    "The run has too many kills to look into each. Choose this one with --from.");
    else if (finding->stacks->len && !pg_inquiry_holds(inquiry, PG_FACT(STACKS)))
        PG_EVIDENCE(draft, finding,
                    "Record with --stacks 32 to see who called the code that brought it in.");
}

void pg_kills_draft(PgDraft *draft)
{
    const GPtrArray *kills = draft->inquiry->kills->list;
    for (guint i = 0; i < kills->len; i++)
        draft_kill(draft, kills->pdata[i]);
}
