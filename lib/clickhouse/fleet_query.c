#include "lib/clickhouse/fleet_query.h"

#include "lib/base/error.h"
#include "lib/clickhouse/fleet_sql.h"
#include "lib/clickhouse/schema.h"

#define MAX_ATTEMPTS 5

enum {
    KEY,
    NAME,
    OBJECT,
    FIRST_VALUE
};
enum {
    LEADER_KEY,
    LEADER_RUN_COUNT,
    LEADER_COPY,
    LEADER_COLUMN_COUNT
};
enum {
    RUN_COPY,
    RUN_SOURCE,
    RUN_HOST,
    RUN_LABEL,
    RUN_COMMAND,
    RUN_START,
    RUN_COLUMN_COUNT
};

static const FleetSubject subjects[] = {
    {"hosts", "host", "Host"},    {"programs", "program", "Program"},
    {"files", "file", "File"},    {"functions", "function", "Function"},
    {"labels", "label", "Label"}, {"runs", NULL, NULL},
};

static const FleetMeasure measures[] = {
    {"faults", "minor_faults + major_faults", "faults"},
    {"minor", "minor_faults", "minor faults"},
    {"major", "major_faults", "major faults"},
    {"time", "latency_ns", "time in faults"},
    {"swap-ins", "swap_ins", "pages swapped in"},
    {"swap-outs", "swap_outs", "pages swapped out"},
    {"touches", "touches", "first touches"},
};

const FleetSubject *fleet_subject(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
        if (g_str_equal(name, subjects[i].name))
            return &subjects[i];
    return NULL;
}

const FleetMeasure *fleet_measure(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++)
        if (g_str_equal(name, measures[i].name))
            return &measures[i];
    return NULL;
}

typedef struct {
    PgClickhouse *server;
    const char *suffix;
    FleetQuestion question;
} Asking;

/* Runs the SELECT in `sql`, frees `sql`, and returns the rows as pg_clickhouse_select() does. */
static GPtrArray *ask(const Asking *asking, char *sql, guint column_count, GError **error)
{
    GPtrArray *rows = pg_clickhouse_select(asking->server, sql, column_count, error);
    g_free(sql);
    return rows;
}

/*
 * Returns one column of the answer to a statement of sums. Old servers answer with no row if there
 * is nothing to sum, and the result is then 0.
 */
static uint64_t sum_at(const GPtrArray *rows, guint column)
{
    return rows->len ? pg_clickhouse_number(rows, 0, column) : 0;
}

static const char *keep(FleetAnswer *answer, const char *text)
{
    return *text ? g_string_chunk_insert(answer->strings, text) : NULL;
}

/* Runs a SELECT that gives one number, sets `*count` to that number, and frees `sql`. */
static gboolean ask_count(const Asking *asking, char *sql, uint64_t *count, GError **error)
{
    g_autoptr(GPtrArray) rows = ask(asking, sql, 1, error);
    *count = rows ? sum_at(rows, 0) : 0;
    return rows != NULL;
}

/*
 * The statement that counts split runs reads `counts` twice, so it is sent only if the fleet has
 * spare copies of runs.
 */
static gboolean count_split_runs(const Asking *asking, const char *label, uint64_t *count,
                                 GError **error)
{
    return ask_count(asking, fleet_sql_spares(asking->suffix), count, error) &&
           (!*count ||
            ask_count(asking, fleet_sql_split_runs(&asking->question, asking->suffix, label), count,
                      error));
}

static gboolean ask_total(const Asking *asking, const char *label, FleetTotal *total,
                          GError **error)
{
    g_autoptr(GPtrArray) rows =
        ask(asking, fleet_sql_total(&asking->question, asking->suffix, label),
            FIRST_VALUE + FLEET_SUM_COUNT + 2, error);
    if (!rows)
        return FALSE;
    *total = (FleetTotal){
        .run_count = sum_at(rows, 0), .host_count = sum_at(rows, 1), .lost_count = sum_at(rows, 2)};
    for (FleetSum sum = 0; sum < FLEET_SUM_COUNT; sum++)
        total->sums[sum] = sum_at(rows, FIRST_VALUE + sum);
    total->fileless_count = sum_at(rows, FIRST_VALUE + FLEET_SUM_COUNT);
    total->unsampled_count = sum_at(rows, FIRST_VALUE + FLEET_SUM_COUNT + 1);
    return count_split_runs(asking, label, &total->split_run_count, error);
}

/* The leader of a row of an answer is the run that contributes most to that row. */
typedef struct {
    GPtrArray *by_key;
    GPtrArray *runs;
} Leaders;

static void leaders_clear(Leaders *leaders)
{
    g_clear_pointer(&leaders->by_key, g_ptr_array_unref);
    g_clear_pointer(&leaders->runs, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Leaders, leaders_clear)

static char *list_numbers(const GPtrArray *rows, guint column)
{
    GString *list = g_string_new("0");
    for (guint i = 0; i < rows->len; i++)
        g_string_append_printf(list, ",%" G_GUINT64_FORMAT, pg_clickhouse_number(rows, i, column));
    return g_string_free(list, FALSE);
}

static gboolean ask_leaders(const Asking *asking, const GPtrArray *rows, const char *label,
                            Leaders *leaders, GError **error)
{
    g_autofree char *keys = list_numbers(rows, KEY);
    leaders->by_key = ask(asking, fleet_sql_leaders(&asking->question, asking->suffix, label, keys),
                          LEADER_COLUMN_COUNT, error);
    if (!leaders->by_key)
        return FALSE;
    g_autofree char *copies = list_numbers(leaders->by_key, LEADER_COPY);
    leaders->runs = ask(asking, fleet_sql_runs(asking->suffix, copies), RUN_COLUMN_COUNT, error);
    return leaders->runs != NULL;
}

/* Returns the row whose first field is `key`, or a row of empty fields if there is none. */
static const char *const *find_row(const GPtrArray *rows, const char *key)
{
    static const char *const unknown[RUN_COLUMN_COUNT] = {"", "", "", "", "", ""};
    for (guint i = 0; i < rows->len; i++)
        if (g_str_equal(pg_clickhouse_text(rows, i, 0), key))
            return rows->pdata[i];
    return unknown;
}

static FleetRun leader_of(FleetAnswer *answer, const Leaders *leaders, const char *key)
{
    const char *const *run = find_row(leaders->runs, find_row(leaders->by_key, key)[LEADER_COPY]);
    return (FleetRun){keep(answer, run[RUN_SOURCE]), keep(answer, run[RUN_HOST]),
                      keep(answer, run[RUN_LABEL]), keep(answer, run[RUN_COMMAND]),
                      g_ascii_strtoull(run[RUN_START], NULL, 10)};
}

static FleetRow *add_row(FleetAnswer *answer, const GPtrArray *rows, guint i)
{
    FleetRow row = {.name = keep(answer, pg_clickhouse_text(rows, i, NAME)),
                    .file = keep(answer, pg_clickhouse_text(rows, i, OBJECT))};
    return &g_array_index(g_array_append_val(answer->rows, row), FleetRow, i);
}

static void choose_measure(Asking *asking, FleetAnswer *answer)
{
    gboolean has_faults =
        fleet_has_faults(&answer->totals[0]) || fleet_has_faults(&answer->totals[1]);
    answer->measure = asking->question.measure ?: fleet_measure(has_faults ? "faults" : "touches");
    asking->question.measure = answer->measure;
}

static gboolean answer_top(Asking *asking, FleetAnswer *answer, GError **error)
{
    if (!ask_total(asking, NULL, answer->totals, error))
        return FALSE;
    choose_measure(asking, answer);
    g_autoptr(GPtrArray) rows = ask(asking, fleet_sql_top(&asking->question, asking->suffix),
                                    FIRST_VALUE + FLEET_SUM_COUNT, error);
    g_auto(Leaders) leaders = {0};
    if (!rows || !ask_leaders(asking, rows, NULL, &leaders, error))
        return FALSE;
    for (guint i = 0; i < rows->len; i++) {
        FleetRow *row = add_row(answer, rows, i);
        const char *key = pg_clickhouse_text(rows, i, KEY);
        row->leaders[0] = leader_of(answer, &leaders, key);
        row->run_count =
            g_ascii_strtoull(find_row(leaders.by_key, key)[LEADER_RUN_COUNT], NULL, 10);
        for (FleetSum sum = 0; sum < FLEET_SUM_COUNT; sum++)
            row->sums[sum] = pg_clickhouse_number(rows, i, FIRST_VALUE + sum);
    }
    return TRUE;
}

static gboolean ask_sides(Asking *asking, FleetAnswer *answer, uint64_t divisors[2], GError **error)
{
    const FleetQuestion *question = &asking->question;
    FleetTotal *totals = answer->totals;
    for (int side = 0; side < 2; side++) {
        const char *label = question->compared[side];
        if (!ask_total(asking, label, &totals[side], error))
            return FALSE;
        if (!totals[side].run_count)
            return pg_fail(error, PG_ERROR_FAILED,
                           "no run that matches has the label '%s'; `pagein fleet labels` lists "
                           "those there are",
                           label);
        divisors[side] = question->totals ? 1 : totals[side].run_count;
    }
    gboolean first_has_faults = fleet_has_faults(&totals[0]);
    if (!question->measure && first_has_faults != fleet_has_faults(&totals[1]) &&
        totals[first_has_faults].sums[FLEET_TOUCHES])
        return pg_fail(error, PG_ERROR_FAILED,
                       "only '%s' has the kernel's faults, and the other label has first touches, "
                       "which are not the same; record both alike, or choose with --measure",
                       question->compared[!first_has_faults]);
    choose_measure(asking, answer);
    return TRUE;
}

static gboolean answer_difference(Asking *asking, FleetAnswer *answer, GError **error)
{
    uint64_t divisors[2] = {1, 1};
    if (!ask_sides(asking, answer, divisors, error))
        return FALSE;
    g_autoptr(GPtrArray) rows =
        ask(asking, fleet_sql_difference(&asking->question, asking->suffix, divisors),
            FIRST_VALUE + 2, error);
    g_auto(Leaders) before = {0};
    g_auto(Leaders) after = {0};
    if (!rows || !ask_leaders(asking, rows, asking->question.compared[0], &before, error) ||
        !ask_leaders(asking, rows, asking->question.compared[1], &after, error))
        return FALSE;
    for (guint i = 0; i < rows->len; i++) {
        FleetRow *row = add_row(answer, rows, i);
        for (guint side = 0; side < 2; side++) {
            row->values[side] =
                (double)pg_clickhouse_number(rows, i, FIRST_VALUE + side) / (double)divisors[side];
            if (row->values[side] > 0)
                row->leaders[side] =
                    leader_of(answer, side ? &after : &before, pg_clickhouse_text(rows, i, KEY));
        }
    }
    return TRUE;
}

void fleet_answer_free(FleetAnswer *answer)
{
    g_array_unref(answer->rows);
    g_string_chunk_free(answer->strings);
    g_free(answer);
}

/*
 * Asks the question again until no insert was declared void meanwhile. A statement that reads the
 * table `voided` just before an insert is added to it could count both that insert and its repeat.
 */
static FleetAnswer *answer_steadily(PgClickhouse *server, const char *suffix,
                                    const FleetQuestion *question, GError **error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        Asking asking = {server, suffix, *question};
        g_autoptr(FleetAnswer) answer = g_new0(FleetAnswer, 1);
        answer->rows = g_array_new(FALSE, FALSE, sizeof(FleetRow));
        answer->strings = g_string_chunk_new(1 << 12);
        uint64_t before;
        uint64_t after;
        if (!ask_count(&asking, fleet_sql_voids(suffix), &before, error) ||
            !(question->compared[0] ? answer_difference : answer_top)(&asking, answer, error) ||
            !ask_count(&asking, fleet_sql_voids(suffix), &after, error))
            return NULL;
        if (before == after)
            return g_steal_pointer(&answer);
    }
    pg_fail(error, PG_ERROR_NETWORK,
            "collectors kept repeating inserts during %d tries, so some events could count twice; "
            "ask again, or about a shorter time",
            MAX_ATTEMPTS);
    return NULL;
}

FleetAnswer *fleet_ask(PgClickhouse *server, const FleetQuestion *question, GError **error)
{
    const char *suffix = pg_clickhouse_find_tables(server, error);
    if (!suffix)
        return NULL;
    g_autoptr(GError) failure = NULL;
    FleetAnswer *answer = answer_steadily(server, suffix, question, &failure);
    if (failure && *suffix && failure->code == PG_ERROR_REFUSED)
        g_prefix_error(&failure, "an answer needs every shard to be up, and to be in some "
                                 "collector's --clickhouse: ");
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return answer;
}
