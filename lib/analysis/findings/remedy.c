#include "lib/analysis/findings/remedy.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/printable.h"
#include "lib/recording/bytes.h"

#define MILLISECOND_NS (PG_SECOND_NS / 1000)
/* A start goes on for a while after its last wait, on pages that happened to be cached. */
#define AFTERMATH_NS PG_SECOND_NS
/* A program that begins within this time of the recorded command is a part of that one's start. */
#define MAX_LAUNCH_NS (3 * PG_SECOND_NS)
/* A report's heading shows this much of the recorded command. */
#define MAX_COMMAND_BYTES 300
#define MAX_PIDS 16
#define MAX_NAME_BYTES 64
#define MAX_GENERATIONS 64

/* The kernel puts a script's interpreter before its words, and may spell its path out. */
static gboolean runs_command(const PgProcess *process, GStrv command)
{
    guint count = g_strv_length(command), own_count = g_strv_length(process->command);
    if (!count || own_count < count)
        return FALSE;
    GStrv words = process->command + own_count - count;
    g_autofree char *name = g_path_get_basename(*command);
    g_autofree char *own_name = g_path_get_basename(*words);
    return g_str_equal(name, own_name) &&
           g_strv_equal((const char *const *)words + 1, (const char *const *)command + 1);
}

/* Returns the process of the recorded command, if that has only just launched `actor`. */
static const PgActor *find_launcher(const PgActor *actor, GStrv command)
{
    uint64_t start_ns = actor->process->start_time_ns;
    const PgActor *launcher = NULL;
    for (int i = 0; actor && i < MAX_GENERATIONS; i++, actor = actor->parent)
        if (runs_command(actor->process, command))
            launcher = actor;
    return launcher && pg_since(launcher->process->start_time_ns, start_ns) < MAX_LAUNCH_NS
               ? launcher
               : NULL;
}

static gboolean descends_from(const PgActor *actor, const PgActor *ancestor)
{
    for (int i = 0; actor && actor != ancestor && i < MAX_GENERATIONS; i++)
        actor = actor->parent;
    return actor == ancestor;
}

static gboolean has_strangers(const PgInquiry *inquiry, const PgActor *launcher)
{
    GHashTableIter actors;
    g_hash_table_iter_init(&actors, inquiry->actors);
    for (void *value; g_hash_table_iter_next(&actors, NULL, &value);) {
        const PgActor *actor = value;
        if (actor->process->first_touch_time_ns && actor->process->pid != launcher->process->pid &&
            !descends_from(actor, launcher))
            return TRUE;
    }
    return FALSE;
}

/* Pids tell a start from other processes of its name, but too many would make the line too long. */
static void choose_processes(PgDraft *draft, GStrvBuilder *words, const PgFinding *finding,
                             const PgProcess *leader)
{
    const GArray *victims = finding->victims;
    gboolean by_pid = victims->len < MAX_PIDS && leader->pid;
    for (guint i = 0; i < victims->len; i++)
        by_pid &= g_array_index(victims, PgVictim, i).pid != 0;
    g_autoptr(GHashTable) chosen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) pids = g_string_new(NULL);
    for (guint i = 0; i <= victims->len; i++) {
        PgVictim one = i ? g_array_index(victims, PgVictim, i - 1)
                         : (PgVictim){.pid = leader->pid, .name = pg_process_name(leader)};
        const char *word = by_pid ? pg_say_that(draft, "%" PRIu32, one.pid) : one.name;
        if (!*word || !g_hash_table_add(chosen, (char *)word))
            continue;
        if (by_pid)
            g_string_append_printf(pids, "%s%s", i ? "," : "", word);
        else
            g_strv_builder_add_many(words, "--process", word, NULL);
    }
    if (by_pid)
        g_strv_builder_add_many(words, "--pid", pids->str, NULL);
}

static void add_moment(PgDraft *draft, GStrvBuilder *words, const char *option, uint64_t time_ns)
{
    uint64_t since_ms =
        pg_since(draft->inquiry->model->header->start_time_ns, time_ns) / MILLISECOND_NS;
    if (since_ms)
        g_strv_builder_add_many(words, option, pg_say_that(draft, "%" PRIu64 "ms", since_ms), NULL);
}

/* Adds the filters that leave only the start. `launcher` may be NULL. */
static void choose_start(PgDraft *draft, GStrvBuilder *words, const PgFinding *finding,
                         const PgActor *launcher, const PgProcess *first)
{
    if (!launcher || has_strangers(draft->inquiry, launcher)) {
        choose_processes(draft, words, finding, first);
        add_moment(draft, words, "--from", first->start_time_ns);
    }
    if (finding->until_ns + AFTERMATH_NS < draft->inquiry->model->time_ns)
        add_moment(draft, words, "--until", finding->until_ns + AFTERMATH_NS);
}

static const char *name_after(PgDraft *draft, const char *program, const char *suffix)
{
    g_autofree char *name = g_path_get_basename(program);
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.", '_');
    const char *rest = name + strspn(name, "+-._");
    return pg_say_that(draft, "%.*s%s", MAX_NAME_BYTES, *rest ? rest : "start", suffix);
}

static void add_command(PgDraft *draft, PgFinding *finding, GStrvBuilder *builder)
{
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *line = pg_printable_command((const char *const *)words);
    g_ptr_array_add(finding->commands, (char *)pg_say_that(draft, "%s", line));
}

/*
 * Arguments may hold secrets. So only those of the recorded command are repeated, which whoever
 * made the run has typed, and which the report has in its heading anyway.
 */
gboolean pg_remedy_draft(PgDraft *draft, PgFinding *finding, const PgActor *leader)
{
    const PgInquiry *inquiry = draft->inquiry;
    const Pagein__RunHeader *header = inquiry->model->header;
    g_auto(GStrv) typed = pg_bytes_dup_all(header->command, header->n_command);
    /* A start that was cold in spite of a plan needs that plan made again, and no second one. */
    gboolean has_plan = g_strv_length(typed) > 5 && g_str_has_suffix(typed[0], "pagein") &&
                        g_str_equal(typed[1], "prefetch") && g_str_equal(typed[2], "run") &&
                        g_str_equal(typed[4], "--");
    GStrv recorded = typed + (has_plan ? 5 : 0);
    g_autofree char *whole = pg_printable_command((const char *const *)recorded);
    const PgActor *launcher = find_launcher(leader, recorded);
    const PgProcess *first = (launcher ?: leader)->process;
    /* A process that has a name of its own may have written a title over its first word. */
    const char *program = launcher ? *recorded : first->name ?: *first->command ?: "COMMAND";
    const char *plan = has_plan && launcher ? typed[3] : name_after(draft, program, ".plan");
    gboolean has_arguments = launcher && strlen(whole) <= MAX_COMMAND_BYTES;
    const char **arguments = has_arguments ? (const char **)recorded + 1 : (const char *[]){NULL};

    g_autoptr(GStrvBuilder) make = g_strv_builder_new();
    g_strv_builder_add_many(make, "pagein", "prefetch", "make", NULL);
    if (pg_inquiry_holds(inquiry, PG_FACT(SINGLE_PAGES))) {
        g_strv_builder_add(make, inquiry->source ?: "RUN");
        choose_start(draft, make, finding, launcher, first);
    } else {
        const char *recording = name_after(draft, program, ".pagein");
        g_autoptr(GStrvBuilder) record = g_strv_builder_new();
        g_strv_builder_add_many(record, "pagein", "record", "--native", "-o", recording, "--",
                                program, NULL);
        g_strv_builder_addv(record, arguments);
        add_command(draft, finding, record);
        g_strv_builder_add(make, recording);
    }
    g_strv_builder_add_many(make, "-o", plan, NULL);
    add_command(draft, finding, make);

    g_autoptr(GStrvBuilder) run = g_strv_builder_new();
    g_strv_builder_add_many(run, "pagein", "prefetch", "run", plan, "--", program, NULL);
    g_strv_builder_addv(run, arguments);
    add_command(draft, finding, run);
    return has_arguments;
}
