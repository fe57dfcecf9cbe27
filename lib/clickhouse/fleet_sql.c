#include "lib/clickhouse/fleet_sql.h"

#include <inttypes.h>

#include "lib/clickhouse/literal.h"
#include "lib/recording/counts.h"

const char *const fleet_sums[FLEET_SUM_COUNT] = {"minor_faults", "major_faults", "latency_ns",
                                                 "swap_ins",     "swap_outs",    "touches"};

static void and_match(GString *sql, const char *column, const char *pattern)
{
    if (pattern)
        pg_sql_append_match(g_string_append(sql, " AND "), column, pattern);
}

static void and_site(GString *sql, const FleetQuestion *question)
{
    and_match(sql, "program", question->program);
    and_match(sql, "file", question->file);
    and_match(sql, "function", question->function);
}

/*
 * Appends a FROM clause over the runs that were stored more than once. It gives a row for each
 * `spare` copy of such a run, in which `longest` is the copy with the most events.
 */
static void from_spares(GString *sql, const char *suffix)
{
    g_string_append_printf(
        sql,
        " FROM (SELECT groupUniqArray(copy) AS copies, argMax(copy, (event_count, copy)) AS longest"
        " FROM {db}.runs%s GROUP BY id HAVING length(copies) > 1)"
        " ARRAY JOIN copies AS spare WHERE spare != longest",
        suffix);
}

static void from_valid_counts(GString *sql, const char *suffix)
{
    g_string_append_printf(
        sql,
        " FROM {db}.counts%s WHERE insert_id GLOBAL NOT IN (SELECT insert_id FROM {db}.voided%s)",
        suffix, suffix);
}

static void and_scope(GString *sql, const FleetQuestion *question)
{
    if (question->since_s)
        g_string_append_printf(sql, " AND minute >= toDateTime(%" PRIu64 ")",
                               question->since_s / 60 * 60);
    if (question->until_s)
        g_string_append_printf(sql, " AND minute < toDateTime(%" PRIu64 ")", question->until_s);
    and_match(sql, "label", question->label);
    and_match(sql, "host", question->host);
}

/*
 * Appends a FROM clause over the rows of `counts` in the question's scope. It leaves out void
 * inserts. Of a run that was stored more than once, it keeps only the longest copy.
 */
static void from_counts(GString *sql, const FleetQuestion *question, const char *suffix)
{
    from_valid_counts(sql, suffix);
    from_spares(g_string_append(sql, " AND copy GLOBAL NOT IN (SELECT spare"), suffix);
    and_scope(g_string_append_c(sql, ')'), question);
}

char *fleet_sql_spares(const char *suffix)
{
    GString *sql = g_string_new("SELECT count()");
    from_spares(sql, suffix);
    return g_string_free(sql, FALSE);
}

/*
 * A copy that began in the middle of its run counts the earlier events as lost. That loss may lie
 * at any time, so the question's scope does not limit the search for it.
 */
char *fleet_sql_split_runs(const FleetQuestion *question, const char *suffix, const char *label)
{
    GString *sql = g_string_new("SELECT uniqExact(longest)");
    from_spares(sql, suffix);
    from_valid_counts(g_string_append(sql, " AND longest IN (SELECT copy"), suffix);
    from_valid_counts(g_string_append(sql, " AND lost > 0) AND spare IN (SELECT copy"), suffix);
    and_scope(sql, question);
    and_match(sql, "label", label);
    return g_string_free(g_string_append_c(sql, ')'), FALSE);
}

static void sum_faults_of(GString *sql, const FleetQuestion *question, const char *condition,
                          const char *name)
{
    g_string_append_printf(sql, ", sumIf(minor_faults + major_faults, %s", condition);
    and_match(sql, "program", question->program);
    g_string_append_printf(sql, ") AS %s", name);
}

/*
 * The patterns for a site apply inside the sums, and do not select rows. That is because a loss has
 * no site, and because a run in which a function never faults still counts for the mean.
 */
char *fleet_sql_total(const FleetQuestion *question, const char *suffix, const char *label)
{
    GString *sql = g_string_new("SELECT countIf(ran), uniqExactIf(run_host, ran), sum(run_lost)");
    for (int i = 0; i < FLEET_SUM_COUNT; i++)
        g_string_append_printf(sql, ", sum(run_%s)", fleet_sums[i]);
    g_string_append(sql, ", sum(run_fileless), sum(run_unsampled)");
    g_string_append(sql, " FROM (SELECT any(host) AS run_host, sum(lost) AS run_lost, max(1");
    and_match(sql, "program", question->program);
    g_string_append(sql, ") AS ran");
    for (int i = 0; i < FLEET_SUM_COUNT; i++) {
        g_string_append_printf(sql, ", sumIf(%s, 1", fleet_sums[i]);
        and_site(sql, question);
        g_string_append_printf(sql, ") AS run_%s", fleet_sums[i]);
    }
    sum_faults_of(sql, question, "file = '" PG_COUNTED_NAME "'", "run_fileless");
    sum_faults_of(sql, question, "function = '" PG_NOT_SAMPLED_NAME "'", "run_unsampled");
    from_counts(sql, question, suffix);
    and_match(sql, "label", label);
    return g_string_free(g_string_append(sql, " GROUP BY copy)"), FALSE);
}

static GString *select_key(const FleetSubject *subject)
{
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT cityHash64(%s%s) AS row_key", subject->key ? subject->key : "copy",
                    g_strcmp0(subject->key, "function") == 0 ? ", object" : "");
    return sql;
}

static GString *select_names(const FleetSubject *subject)
{
    GString *sql = select_key(subject);
    g_string_append_printf(sql, ", any(%s) AS name, %s", subject->key ? subject->key : "copy",
                           g_strcmp0(subject->key, "function") == 0 ? "any(object)" : "''");
    return sql;
}

char *fleet_sql_top(const FleetQuestion *question, const char *suffix)
{
    GString *sql = select_names(question->subject);
    for (int i = 0; i < FLEET_SUM_COUNT; i++)
        g_string_append_printf(sql, ", sum(%s)", fleet_sums[i]);
    from_counts(sql, question, suffix);
    and_site(sql, question);
    g_string_append_printf(sql,
                           " AND lost = 0 GROUP BY row_key"
                           " ORDER BY sum(%s) DESC, sum(touches) DESC, name, row_key LIMIT %d",
                           question->measure->sql, question->limit);
    return g_string_free(sql, FALSE);
}

char *fleet_sql_difference(const FleetQuestion *question, const char *suffix,
                           const uint64_t divisors[2])
{
    GString *sql = select_names(question->subject);
    for (int side = 0; side < 2; side++) {
        g_string_append_printf(sql, ", sumIf(%s, ", question->measure->sql);
        pg_sql_append_match(sql, "label", question->compared[side]);
        g_string_append_printf(sql, ") AS sum%d", side);
    }
    from_counts(sql, question, suffix);
    and_site(sql, question);
    pg_sql_append_match(g_string_append(sql, " AND ("), "label", question->compared[0]);
    pg_sql_append_match(g_string_append(sql, " OR "), "label", question->compared[1]);
    g_string_append_printf(sql,
                           ") GROUP BY row_key"
                           " HAVING (sum1 / %" PRIu64 " - sum0 / %" PRIu64 " AS change) != 0"
                           " ORDER BY abs(change) DESC, name, row_key LIMIT %d",
                           divisors[1], divisors[0], question->limit);
    return g_string_free(sql, FALSE);
}

char *fleet_sql_leaders(const FleetQuestion *question, const char *suffix, const char *label,
                        const char *keys)
{
    GString *sql = select_key(question->subject);
    g_string_prepend(sql, "SELECT row_key, count(), argMax(copy, (weight, tie, copy)) FROM (");
    g_string_append_printf(sql, ", copy, sum(%s) AS weight, sum(touches) AS tie",
                           question->measure->sql);
    from_counts(sql, question, suffix);
    and_site(sql, question);
    and_match(sql, "label", label);
    g_string_append_printf(
        sql, " AND lost = 0 AND row_key IN (%s) GROUP BY row_key, copy) GROUP BY row_key", keys);
    return g_string_free(sql, FALSE);
}

char *fleet_sql_runs(const char *suffix, const char *copies)
{
    return g_strdup_printf("SELECT copy, argMax(source, sequence), any(host), any(label),"
                           " any(command), toUInt32(any(started))"
                           " FROM {db}.runs%s WHERE copy IN (%s) GROUP BY copy",
                           suffix, copies);
}

char *fleet_sql_voids(const char *suffix)
{
    return g_strdup_printf("SELECT uniqExact(insert_id) FROM {db}.voided%s", suffix);
}
