#include "lib/analysis/findings/draft.h"

#include <inttypes.h>

#include "lib/analysis/findings/limits.h"
#include "lib/base/compare.h"
#include "lib/base/quantity.h"
#include "lib/recording/long_run.h"

/* A finding costs at least 2% of the run, within these two bounds. */
#define LEAST_FLOOR_NS (PG_SECOND_NS / 50)
#define GREATEST_FLOOR_NS (PG_SECOND_NS / 4)
#define CURRENT_NS (5 * PG_SECOND_NS)
#define MAX_NAMED_VICTIMS 3
#define MAX_LISTED_VICTIMS 4
/* A program is named only if it had at least this part of the waiting. */
#define NAMED_PART 50

const char *pg_say_that(PgDraft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(draft->findings->strings, text);
}

static const char *keep(PgDraft *draft, char *text)
{
    const char *kept = g_string_chunk_insert_const(draft->findings->strings, text);
    g_free(text);
    return kept;
}

static const char *copy_if_known(PgDraft *draft, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(draft->findings->strings, text) : NULL;
}

const char *pg_say_size(PgDraft *draft, uint64_t size_bytes)
{
    return keep(draft, pg_format_size(size_bytes));
}

const char *pg_say_time(PgDraft *draft, uint64_t time_ns)
{
    return keep(draft, pg_format_time(time_ns));
}

const char *pg_say_share(PgDraft *draft, double share)
{
    return keep(draft, pg_format_share(share));
}

const char *pg_say_count(PgDraft *draft, uint64_t count, const char *noun)
{
    g_autofree char *number = pg_format_count(count);
    const char *ending = count == 1 ? "" : g_str_has_suffix(noun, "s") ? "es" : "s";
    return pg_say_that(draft, "%s %s%s", number, noun, ending);
}

const char *pg_say_moment(PgDraft *draft, uint64_t time_ns)
{
    if (pg_model_shows_dates(draft->inquiry->model))
        return keep(draft, pg_run_format_date(draft->inquiry->model->header, time_ns));
    uint64_t since_ns = pg_since(draft->inquiry->model->header->start_time_ns, time_ns);
    if (since_ns >= 10 * PG_SECOND_NS)
        return pg_say_that(draft, "%" PRIu64 " s", (since_ns + PG_SECOND_NS / 2) / PG_SECOND_NS);
    return since_ns < PG_SECOND_NS / 1000 ? "0 s" : pg_say_time(draft, since_ns);
}

const char *pg_say_span(PgDraft *draft, const PgFinding *finding)
{
    const char *from = pg_say_moment(draft, finding->from_ns);
    const char *until = pg_say_moment(draft, finding->until_ns);
    return g_str_equal(from, until) ? pg_say_that(draft, "At %s", from)
                                    : pg_say_that(draft, "From %s to %s", from, until);
}

const char *pg_say_who(PgDraft *draft, uint32_t pid, guint process_count)
{
    return process_count > 1 ? pg_say_count(draft, process_count, "process")
                             : pg_say_that(draft, "pid %u", pid);
}

const char *pg_say_party(PgDraft *draft, const PgParty *party)
{
    if (!*party->cgroup || g_str_equal(party->cgroup, "/"))
        return pg_say_that(draft, "%s", party->name);
    return pg_say_that(draft, "%s (cgroup %s)", party->name, party->cgroup);
}

/* The victims that share one name. */
typedef struct {
    const char *name;
    uint32_t pid;
    guint count;
    guint place;
    uint64_t waited_ns;
} Program;

static int compare_programs(const void *left, const void *right)
{
    const Program *a = left;
    const Program *b = right;
    return PG_COMPARE(b->waited_ns, a->waited_ns) ?: PG_COMPARE(a->place, b->place);
}

static GArray *programs_of(const PgFinding *finding)
{
    GArray *programs = g_array_new(FALSE, FALSE, sizeof(Program));
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < finding->victims->len; i++) {
        const PgVictim *victim = &g_array_index(finding->victims, PgVictim, i);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, victim->name));
        if (!place) {
            g_array_append_val(programs, ((Program){victim->name, victim->pid, 0, i, 0}));
            place = programs->len;
            g_hash_table_insert(places, (char *)victim->name, GUINT_TO_POINTER(place));
        }
        g_array_index(programs, Program, place - 1).count++;
        g_array_index(programs, Program, place - 1).waited_ns += victim->waited_ns;
    }
    g_array_sort(programs, compare_programs);
    return programs;
}

const char *pg_say_separator(guint index, guint count)
{
    return index == 0 ? "" : index + 1 == count ? " and " : ", ";
}

const char *pg_say_victims(PgDraft *draft, const PgFinding *finding, gboolean *are_many)
{
    g_autoptr(GArray) programs = programs_of(finding);
    const Program *all = (const Program *)programs->data;
    guint count =
        PG_FIRST_WHERE(i, programs->len, i && all[i].waited_ns < all->waited_ns / NAMED_PART);
    guint shown_count = count > MAX_NAMED_VICTIMS ? MAX_NAMED_VICTIMS + 1 : count;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < shown_count; i++)
        g_string_append_printf(text, "%s%s", pg_say_separator(i, shown_count),
                               i < MAX_NAMED_VICTIMS || count == shown_count
                                   ? all[i].name
                                   : pg_say_count(draft, count - i, "other program"));
    if (are_many)
        *are_many = count > 1;
    return keep(draft, g_string_free(text, FALSE));
}

void pg_draft_list_victims(PgDraft *draft, PgFinding *finding)
{
    g_autoptr(GArray) programs = programs_of(finding);
    if (finding->victims->len < 2 || !finding->knows_wait)
        return;
    const Program *all = (const Program *)programs->data;
    guint count = PG_FIRST_WHERE(i, MIN(programs->len, MAX_LISTED_VICTIMS),
                                 i && all[i].waited_ns < all->waited_ns / NAMED_PART);
    uint64_t rest_ns = finding->waited_ns;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        g_string_append_printf(text, "%s%s (%s) %s%s",
                               pg_say_separator(i, count + (count < programs->len)), all[i].name,
                               pg_say_who(draft, all[i].pid, all[i].count), i ? "" : "waited ",
                               pg_say_time(draft, all[i].waited_ns));
        rest_ns -= MIN(rest_ns, all[i].waited_ns);
    }
    if (count < programs->len)
        g_string_append_printf(text, " and %s %s",
                               pg_say_count(draft, programs->len - count, "other program"),
                               pg_say_time(draft, rest_ns));
    PG_EVIDENCE(draft, finding, "%s.", text->str);
}

void pg_draft_cite_pressure(PgDraft *draft, PgFinding *finding, const char *cgroup)
{
    PgMemoryState before;
    PgMemoryState after;
    if (!pg_limits_around(draft->inquiry->limits, cgroup, finding->from_ns, finding->until_ns,
                          &before, &after) ||
        !before.has_pressure || !after.has_pressure || after.some_ns <= before.some_ns)
        return;
    PG_EVIDENCE(
        draft, finding, "In that time, the kernel counted %s of memory pressure (PSI) for %s.",
        pg_say_time(draft, after.some_ns - before.some_ns), *cgroup ? cgroup : "the machine");
}

gboolean pg_draft_matters(const PgDraft *draft, const PgAccount *account, double min_intensity)
{
    uint64_t floor_ns =
        CLAMP((draft->end_ns - draft->begin_ns) / 50, LEAST_FLOOR_NS, GREATEST_FLOOR_NS);
    return account->waited_ns >= floor_ns && pg_account_intensity(account) >= min_intensity;
}

PgFinding *pg_draft_begin(PgDraft *draft, PgFindingKind kind, uint64_t from_ns, uint64_t until_ns)
{
    PgFinding *finding = g_new(PgFinding, 1);
    *finding = (PgFinding){.kind = kind,
                           .evidence = g_ptr_array_new(),
                           .commands = g_ptr_array_new(),
                           .from_ns = CLAMP(from_ns, draft->begin_ns, draft->end_ns),
                           .is_current = pg_since(until_ns, draft->end_ns) < CURRENT_NS,
                           .victims = g_array_new(FALSE, FALSE, sizeof(PgVictim)),
                           .spaces = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                           .stacks = g_array_new(FALSE, FALSE, sizeof(PgGrownStack)),
                           .owners = g_array_new(FALSE, FALSE, sizeof(PgKilledOwner))};
    finding->until_ns = CLAMP(until_ns, finding->from_ns, draft->end_ns);
    g_ptr_array_add(draft->findings->list, finding);
    return finding;
}

void pg_draft_add_victim(PgDraft *draft, PgFinding *finding, const PgActor *actor,
                         const char *cgroup, uint64_t waited_ns)
{
    PgVictim victim = {actor->process->space, actor->process->pid,
                       pg_say_that(draft, "%s", actor->party->name), copy_if_known(draft, cgroup),
                       waited_ns};
    g_array_append_val(finding->victims, victim);
    g_array_append_val(finding->spaces, victim.space);
}

static int compare_losers(const void *left, const void *right)
{
    const PgLoser *a = left;
    const PgLoser *b = right;
    return PG_COMPARE(b->waited_ns, a->waited_ns)       ?:
           PG_COMPARE(b->reread_pages, a->reread_pages) ?: PG_COMPARE(a->actor->process->space, b->actor->process->space);
}

PgFinding *pg_draft_from_account(PgDraft *draft, PgFindingKind kind, const PgAccount *account,
                                 uint64_t from_ns, uint64_t until_ns)
{
    PgFinding *finding = pg_draft_begin(draft, kind, from_ns, until_ns);
    finding->is_current |=
        pg_since(pg_account_time_of_share(account, 0.99), draft->end_ns) < CURRENT_NS;
    finding->knows_wait = account->count > 0;
    finding->waited_ns = account->waited_ns;
    for (PgWaitClass class = 0; class < PG_WAIT_CLASS_COUNT; class ++)
        draft->explained_ns[class] += account->by_class_ns[class];
    g_autoptr(GList) losers = g_list_sort(g_hash_table_get_values(account->losers), compare_losers);
    for (const GList *link = losers; link; link = link->next) {
        const PgLoser *loser = link->data;
        if (loser->waited_ns || !finding->knows_wait)
            pg_draft_add_victim(draft, finding, loser->actor, loser->cgroup, loser->waited_ns);
    }
    return finding;
}

void pg_draft_accuse(PgDraft *draft, PgFinding *finding, PgCulprit culprit)
{
    finding->has_culprit = TRUE;
    finding->culprit =
        (PgCulprit){culprit.pid, copy_if_known(draft, culprit.name),
                    copy_if_known(draft, culprit.cgroup), copy_if_known(draft, culprit.file)};
}

void pg_draft_involve(PgDraft *draft, PgFinding *finding, const PgParty *party)
{
    for (guint i = 0; i < party->spaces->len; i++) {
        const PgProcess *process =
            pg_model_process(draft->inquiry->model, g_array_index(party->spaces, uint32_t, i));
        if (process->start_time_ns <= finding->until_ns &&
            (!process->ended || process->end_time_ns >= finding->from_ns))
            g_array_append_val(finding->spaces, process->space);
    }
}

void pg_draft_list_stalls(PgDraft *draft, PgFinding *finding, const PgAccount *account)
{
    pg_draft_list_victims(draft, finding);
    PG_EVIDENCE(draft, finding, "There were %s, the longest of %s.",
                pg_say_count(draft, account->count, "stall"),
                pg_say_time(draft, account->longest_ns));
}
