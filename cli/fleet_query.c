#include "fleet_query.h"

#include "fleet_sql.h"
#include "stream/clickhouse/schema.h"
#include "stream/error.h"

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

/* Takes `sql`. */
static GPtrArray *ask(const Asking *asking, char *sql, guint column_count, GError **error)
{
    GPtrArray *rows = pg_clickhouse_select(asking->server, sql, column_count, error);
    g_free(sql);
    return rows;
}

/* For a statement of sums, which old servers answer with no row if there is nothing to sum. */
static uint64_t sum_at(const GPtrArray *rows, guint column)
{
    return rows->len ? pg_clickhouse_number(rows, 0, column) : 0;
}

static void set_name(json_t *object, const char *key, const char *text)
{
    cli_set_text(object, key, text && *text ? text : NULL);
}

static uint64_t count_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static gboolean has_faults(const json_t *total)
{
    return count_in(total, "minor_faults") || count_in(total, "major_faults");
}

/* Takes `sql`. */
static gboolean ask_count(const Asking *asking, char *sql, uint64_t *count, GError **error)
{
    g_autoptr(GPtrArray) rows = ask(asking, sql, 1, error);
    *count = rows ? sum_at(rows, 0) : 0;
    return rows != NULL;
}

/* The second statement reads `counts` twice, so it is kept for fleets that have spare copies. */
static gboolean count_split_runs(const Asking *asking, const char *label, uint64_t *count,
                                 GError **error)
{
    return ask_count(asking, fleet_sql_spares(asking->suffix), count, error) &&
           (!*count ||
            ask_count(asking, fleet_sql_split_runs(&asking->question, asking->suffix, label), count,
                      error));
}

static json_t *add_total(const Asking *asking, json_t *answer, const char *key, const char *label,
                         GError **error)
{
    static const char *const fields[] = {"runs", "hosts", "lost"};
    const guint first_sum = G_N_ELEMENTS(fields);
    g_autoptr(GPtrArray) rows =
        ask(asking, fleet_sql_total(&asking->question, asking->suffix, label),
            first_sum + FLEET_SUM_COUNT, error);
    uint64_t split_count;
    if (!rows || !count_split_runs(asking, label, &split_count, error))
        return NULL;
    json_t *total = json_object();
    json_object_set_new(answer, key, total);
    if (label)
        cli_set_text(total, "label", label);
    for (guint i = 0; i < first_sum + FLEET_SUM_COUNT; i++)
        cli_set_count(total, i < first_sum ? fields[i] : fleet_sums[i - first_sum],
                      sum_at(rows, i));
    cli_set_count(total, "split_runs", split_count);
    return total;
}

/* For each row of an answer, the run that has most of it. */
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

/* The row that begins with `key`; failing that, one of empty fields. */
static const char *const *find_row(const GPtrArray *rows, const char *key)
{
    static const char *const unknown[RUN_COLUMN_COUNT] = {"", "", "", "", "", ""};
    for (guint i = 0; i < rows->len; i++)
        if (g_str_equal(pg_clickhouse_text(rows, i, 0), key))
            return rows->pdata[i];
    return unknown;
}

static const char *const *leader_of(const Leaders *leaders, const char *key)
{
    return find_row(leaders->runs, find_row(leaders->by_key, key)[LEADER_COPY]);
}

static json_t *add_row(json_t *answer, const FleetSubject *subject, const GPtrArray *rows, guint i)
{
    json_t *row = cli_add_row(json_object_get(answer, "rows"));
    if (subject->key)
        set_name(row, subject->key, pg_clickhouse_text(rows, i, NAME));
    if (g_strcmp0(subject->key, "function") == 0)
        set_name(row, "file", pg_clickhouse_text(rows, i, OBJECT));
    return row;
}

static void describe_run(json_t *row, const char *const *run)
{
    gint64 start_s = g_ascii_strtoll(run[RUN_START], NULL, 10);
    g_autoptr(GDateTime) start = start_s ? g_date_time_new_from_unix_local(start_s) : NULL;
    g_autofree char *started = start ? g_date_time_format(start, "%FT%T%:z") : NULL;
    set_name(row, "started", started);
    set_name(row, "host", run[RUN_HOST]);
    set_name(row, "label", run[RUN_LABEL]);
    set_name(row, "command", run[RUN_COMMAND]);
}

static void choose_measure(Asking *asking, json_t *answer, gboolean there_are_faults)
{
    if (!asking->question.measure)
        asking->question.measure = fleet_measure(there_are_faults ? "faults" : "touches");
    cli_set_text(answer, "measure", asking->question.measure->name);
}

static gboolean answer_top(Asking *asking, json_t *answer, GError **error)
{
    const FleetQuestion *question = &asking->question;
    const json_t *total = add_total(asking, answer, "total", NULL, error);
    if (!total)
        return FALSE;
    choose_measure(asking, answer, has_faults(total));
    g_autoptr(GPtrArray) rows =
        ask(asking, fleet_sql_top(question, asking->suffix), FIRST_VALUE + FLEET_SUM_COUNT, error);
    g_auto(Leaders) leaders = {0};
    if (!rows || !ask_leaders(asking, rows, NULL, &leaders, error))
        return FALSE;
    json_object_set_new(answer, "rows", json_array());
    for (guint i = 0; i < rows->len; i++) {
        json_t *row = add_row(answer, question->subject, rows, i);
        const char *key = pg_clickhouse_text(rows, i, KEY);
        const char *const *run = leader_of(&leaders, key);
        if (question->subject->key)
            cli_set_count(
                row, "runs",
                g_ascii_strtoull(find_row(leaders.by_key, key)[LEADER_RUN_COUNT], NULL, 10));
        else
            describe_run(row, run);
        for (guint sum = 0; sum < FLEET_SUM_COUNT; sum++)
            cli_set_count(row, fleet_sums[sum], pg_clickhouse_number(rows, i, FIRST_VALUE + sum));
        set_name(row, "source", run[RUN_SOURCE]);
    }
    return TRUE;
}

static gboolean add_sides(Asking *asking, json_t *answer, uint64_t divisors[2], GError **error)
{
    const FleetQuestion *question = &asking->question;
    const json_t *totals[2];
    for (int side = 0; side < 2; side++) {
        const char *label = question->compared[side];
        if (!(totals[side] = add_total(asking, answer, side ? "after" : "before", label, error)))
            return FALSE;
        if (!count_in(totals[side], "runs"))
            return pg_fail(error, PG_ERROR_FAILED,
                           "no run that matches has the label '%s'; `pagein fleet labels` lists "
                           "those there are",
                           label);
        divisors[side] = question->totals ? 1 : count_in(totals[side], "runs");
    }
    if (!question->measure && has_faults(totals[0]) != has_faults(totals[1]) &&
        count_in(totals[has_faults(totals[0])], "touches"))
        return pg_fail(error, PG_ERROR_FAILED,
                       "only '%s' has the kernel's faults, and the other label has first touches, "
                       "which are not the same; record both alike, or choose with --measure",
                       question->compared[has_faults(totals[1])]);
    choose_measure(asking, answer, has_faults(totals[0]) || has_faults(totals[1]));
    cli_set_text(answer, "per", question->totals ? "label" : "run");
    return TRUE;
}

static gboolean answer_difference(Asking *asking, json_t *answer, GError **error)
{
    static const char *const fields[2][2] = {{"before", "before_source"},
                                             {"after", "after_source"}};
    uint64_t divisors[2] = {1, 1};
    if (!add_sides(asking, answer, divisors, error))
        return FALSE;
    g_autoptr(GPtrArray) rows =
        ask(asking, fleet_sql_difference(&asking->question, asking->suffix, divisors),
            FIRST_VALUE + 2, error);
    g_auto(Leaders) before = {0};
    g_auto(Leaders) after = {0};
    if (!rows || !ask_leaders(asking, rows, asking->question.compared[0], &before, error) ||
        !ask_leaders(asking, rows, asking->question.compared[1], &after, error))
        return FALSE;
    json_object_set_new(answer, "rows", json_array());
    for (guint i = 0; i < rows->len; i++) {
        json_t *row = add_row(answer, asking->question.subject, rows, i);
        double values[2];
        for (guint side = 0; side < 2; side++) {
            values[side] =
                (double)pg_clickhouse_number(rows, i, FIRST_VALUE + side) / (double)divisors[side];
            json_object_set_new(row, fields[side][0], json_real(values[side]));
            const char *const *run =
                leader_of(side ? &after : &before, pg_clickhouse_text(rows, i, KEY));
            set_name(row, fields[side][1], values[side] > 0 ? run[RUN_SOURCE] : NULL);
        }
        json_object_set_new(row, "change", json_real(values[1] - values[0]));
    }
    return TRUE;
}

/* A statement that reads the voids just before one is added could see an insert and its repeat. */
static json_t *answer_steadily(PgClickhouse *server, const char *suffix,
                               const FleetQuestion *question, GError **error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        Asking asking = {server, suffix, *question};
        g_autoptr(json_t) answer = json_object();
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

json_t *fleet_ask(PgClickhouse *server, const FleetQuestion *question, GError **error)
{
    const char *suffix = pg_clickhouse_find_tables(server, error);
    if (!suffix)
        return NULL;
    g_autoptr(GError) failure = NULL;
    json_t *answer = answer_steadily(server, suffix, question, &failure);
    if (failure && *suffix && failure->code == PG_ERROR_REFUSED)
        g_prefix_error(&failure, "an answer needs every shard to be up, and to be in some "
                                 "collector's --clickhouse: ");
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return answer;
}
