#include <string.h>

#include "cli/command.h"
#include "cli/fleet/report.h"
#include "lib/base/error.h"
#include "lib/base/quantity.h"

#define DEFAULT_LIMIT 20
#define MEASURES "faults|minor|major|time|swap-ins|swap-outs|touches"
#define COMPARED "hosts|programs|files|functions"

typedef struct {
    char *url;
    PgClickhouseOptions connection;
    FleetQuestion question;
    char *since;
    char *until;
    char *measure;
    char *by;
    gboolean json;
} Request;

static void request_clear(Request *request)
{
    char *const texts[] = {request->url,
                           request->connection.credentials_path,
                           request->connection.ca_path,
                           request->question.label,
                           request->question.host,
                           request->question.program,
                           request->question.file,
                           request->question.function,
                           request->since,
                           request->until,
                           request->measure,
                           request->by};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

/* Parses a time ago, or a date. The date's time of day, seconds and zone are optional. */
static gboolean parse_moment(const char *text, uint64_t *moment_s, GError **error)
{
    if (!text)
        return TRUE;
    uint64_t ago_s;
    gint64 seconds;
    if (pg_parse_seconds(text, &ago_s, NULL)) {
        seconds = g_get_real_time() / G_USEC_PER_SEC - (gint64)ago_s;
    } else {
        g_autoptr(GString) whole = g_string_new(text);
        if (!strchr(text, ':'))
            g_string_append(whole, "T00:00:00");
        else if (g_regex_match_simple("^.{11}\\d\\d:\\d\\d(?!:)", text, G_REGEX_RAW, 0))
            g_string_insert(whole, strlen("2000-01-01T00:00"), ":00");
        g_autoptr(GTimeZone) zone = g_time_zone_new_local();
        g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(whole->str, zone);
        if (!moment)
            return pg_fail(error, PG_ERROR_USAGE,
                           "'%s' is not a time such as 15m, 2d, 2030-05-17 or 2030-05-17T09:30Z",
                           text);
        seconds = g_date_time_to_unix(moment);
    }
    *moment_s = CLAMP(seconds, 1, UINT32_MAX);
    return TRUE;
}

static gboolean parse_action(Request *request, GStrv operands, GError **error)
{
    FleetQuestion *question = &request->question;
    if (!g_str_equal(operands[0], "diff")) {
        if (!(question->subject = fleet_subject(operands[0])))
            return pg_fail(error, PG_ERROR_USAGE, "fleet does not know '%s'", operands[0]);
        if (operands[1])
            return pg_fail(error, PG_ERROR_USAGE, "unexpected argument '%s'", operands[1]);
        return (!request->by && !question->totals) ||
               pg_fail(error, PG_ERROR_USAGE, "--by and --totals are for `pagein fleet diff`");
    }
    if (g_strv_length(operands) != 3)
        return pg_fail(error, PG_ERROR_USAGE, "diff needs two labels");
    question->compared[0] = operands[1];
    question->compared[1] = operands[2];
    question->subject = fleet_subject(request->by ? request->by : "functions");
    if (!question->subject || !question->subject->key ||
        question->subject == fleet_subject("labels"))
        return pg_fail(error, PG_ERROR_USAGE, "--by is one of " COMPARED ", not '%s'", request->by);
    return TRUE;
}

static gboolean parse_question(Request *request, GStrv operands, GError **error)
{
    FleetQuestion *question = &request->question;
    if (!parse_action(request, operands, error) ||
        !parse_moment(request->since, &question->since_s, error) ||
        !parse_moment(request->until, &question->until_s, error))
        return FALSE;
    if (question->until_s && question->until_s < question->since_s)
        return pg_fail(error, PG_ERROR_USAGE, "--until is before --since");
    if (request->measure && !(question->measure = fleet_measure(request->measure)))
        return pg_fail(error, PG_ERROR_USAGE, "--measure is one of " MEASURES ", not '%s'",
                       request->measure);
    if (question->limit < 1 || question->limit > FLEET_MAX_ROWS)
        return pg_fail(error, PG_ERROR_USAGE, "--top is from 1 to %d", FLEET_MAX_ROWS);
    if (!request->url && !(request->url = g_strdup(g_getenv("PAGEIN_CLICKHOUSE"))))
        return pg_fail(error, PG_ERROR_USAGE, "fleet needs --clickhouse URL, or PAGEIN_CLICKHOUSE");
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(Request) request = {.question.limit = DEFAULT_LIMIT};
    FleetQuestion *question = &request.question;
    const GOptionEntry options[] = {
        {"clickhouse", 0, 0, G_OPTION_ARG_FILENAME, &request.url,
         "Any server of the fleet (default: $PAGEIN_CLICKHOUSE)", "URL"},
        PG_CLICKHOUSE_OPTIONS(&request.connection),
        {"label", 0, 0, G_OPTION_ARG_FILENAME, &question->label,
         "Only runs with this label; * and ? match as in a shell", "PATTERN"},
        {"machine", 0, 0, G_OPTION_ARG_FILENAME, &question->host,
         "Only runs that were recorded on this host", "PATTERN"},
        {"program", 0, 0, G_OPTION_ARG_FILENAME, &question->program, "Only this program's events",
         "PATTERN"},
        {"file", 0, 0, G_OPTION_ARG_FILENAME, &question->file, "Only events in this file's pages",
         "PATTERN"},
        {"function", 0, 0, G_OPTION_ARG_FILENAME, &question->function,
         "Only events that this function caused", "PATTERN"},
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &request.since,
         "Only events from then on: a time ago, as 15m or 2d, or a date and time", "TIME"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &request.until, "Only events before then", "TIME"},
        {"measure", 0, 0, G_OPTION_ARG_FILENAME, &request.measure,
         "What to rank or compare (default: faults; without any, touches)", MEASURES},
        {"top", 0, 0, G_OPTION_ARG_INT, &question->limit,
         "Show this many rows (default: " G_STRINGIFY(DEFAULT_LIMIT) ")", "N"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &request.by,
         "What the rows of a diff are (default: functions)", COMPARED},
        {"totals", 0, 0, G_OPTION_ARG_NONE, &question->totals,
         "Compare the labels' totals, and not their means for a run", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, NULL, 1, 3, error);
    if (!operands || !parse_question(&request, operands, error))
        return 1;
    g_autoptr(PgClickhouse) server = pg_clickhouse_new(request.url, &request.connection, error);
    g_autoptr(FleetAnswer) answer = server ? fleet_ask(server, question, error) : NULL;
    if (!answer)
        return 1;
    fleet_report(question, answer, request.json);
    return 0;
}

const CliCommand cli_fleet = {
    .name = "fleet",
    .operands = "hosts | programs | files | functions | labels | runs | diff LABEL LABEL",
    .summary = "Show what pages most across many hosts, from ClickHouse",
    .details = "It answers from what collectors have forwarded with --clickhouse. Each row names\n"
               "the run that has most of it, as a SOURCE for the viewer and the other commands.\n\n"
               "Examples:\n"
               "  export PAGEIN_CLICKHOUSE=https://db1:8443\n"
               "  pagein fleet hosts --since 1h --measure major\n"
               "  pagein fleet functions --label release-2 --program postgres\n"
               "  pagein fleet diff release-1 release-2 --by files\n",
    .run = run,
};
