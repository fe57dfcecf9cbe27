#include <fnmatch.h>
#include <string.h>

#include "cli/command.h"
#include "lib/base/error.h"
#include "lib/base/quantity.h"
#include "lib/net/address.h"
#include "lib/net/run_list.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

#define NS_PER_SECOND UINT64_C(1000000000)

typedef struct {
    char *label;
    char *machine;
    char *command;
    char *state;
    char *since;
    uint64_t since_ns; /* nanoseconds since 1970 */
} Filter;

static void filter_clear(Filter *filter)
{
    g_free(filter->label);
    g_free(filter->machine);
    g_free(filter->command);
    g_free(filter->state);
    g_free(filter->since);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

static gboolean filter_prepare(Filter *filter, GError **error)
{
    const char *const states[] = {"live", "complete", "interrupted", NULL};
    if (filter->state && !g_strv_contains(states, filter->state))
        return pg_fail(error, PG_ERROR_USAGE, "--state is live, complete or interrupted, not '%s'",
                       filter->state);
    uint64_t seconds = UINT64_MAX;
    if (filter->since && !pg_parse_seconds(filter->since, &seconds, error))
        return FALSE;
    uint64_t now_s = g_get_real_time() / G_USEC_PER_SEC;
    filter->since_ns = (now_s - MIN(seconds, now_s)) * NS_PER_SECOND;
    return TRUE;
}

static gboolean matches(const char *pattern, ProtobufCBinaryData bytes)
{
    g_autofree char *text = pg_bytes_dup(bytes);
    return !pattern || fnmatch(pattern, text, 0) == 0 || strcmp(pattern, text) == 0;
}

static gboolean passes(const Filter *filter, const Pagein__RunInfo *info)
{
    const Pagein__RunHeader *header = info->header;
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *command = g_strjoinv(" ", words);
    return matches(filter->label, header->label) && matches(filter->machine, header->host) &&
           (!filter->command || strstr(command, filter->command)) &&
           (!filter->state || strcmp(filter->state, pg_run_state_name(info->state)) == 0) &&
           header->start_wall_ns >= filter->since_ns;
}

static void put_run(PgDocument *document, const PgAddress *address, const Pagein__RunInfo *info)
{
    const Pagein__RunHeader *header = info->header;
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *source = pg_url_new(address, info->run);
    pg_put_row(document);
    pg_put(document, "run", "Run", pg_id(info->run));
    pg_put(document, "source", NULL, pg_text(source));
    pg_put(document, "state", "State", pg_text(pg_run_state_name(info->state)));
    pg_put(document, "started", "Started", pg_date(header->start_wall_ns / NS_PER_SECOND));
    pg_put(document, "duration_ns", "Length",
           pg_time(info->last_time_ns - MIN(header->start_time_ns, info->last_time_ns)));
    pg_put(document, "events", "Events", pg_count(info->event_count));
    gboolean is_light = pg_run_is_counted(header);
    pg_put(document, "light", NULL, pg_flag(is_light));
    pg_put(document, NULL, "Light", pg_if(is_light, pg_flag(TRUE)));
    pg_put(document, "lost", "Lost", pg_quiet(pg_count(info->lost_count)));
    pg_put(document, "batches", NULL, pg_count(info->batch_count));
    pg_put(document, "trimmed_batches", "Trimmed", pg_quiet(pg_count(info->trimmed_batch_count)));
    pg_put(document, "size_bytes", "Size", pg_size(info->size_bytes));
    pg_put(document, "machine", "Machine", pg_field(header->host));
    pg_put(document, "label", "Label", pg_field(header->label));
    pg_put(document, "command", "Command", PG_PHRASE("{}", pg_command(words, 0)));
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *host = NULL;
    g_auto(Filter) filter = {0};
    gboolean json = FALSE;
    PgSourceOptions connection = {0};
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &host, "The collector (default: localhost)",
         "HOST[:PORT]"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME, &filter.label,
         "Only runs with this label; * and ? match as in a shell", "PATTERN"},
        {"machine", 0, 0, G_OPTION_ARG_FILENAME, &filter.machine,
         "Only runs that were recorded on this machine", "PATTERN"},
        {"command", 0, 0, G_OPTION_ARG_FILENAME, &filter.command,
         "Only runs whose command line contains this", "TEXT"},
        {"state", 0, 0, G_OPTION_ARG_FILENAME, &filter.state,
         "Only runs that are live, complete or interrupted", "STATE"},
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &filter.since,
         "Only runs that started within this time, as 15m or 2d", "TIME"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, &connection, 0, 0, error);
    PgAddress address;
    if (!operands || !filter_prepare(&filter, error) ||
        !pg_address_parse(host ? host : "localhost", &address, error))
        return 1;
    g_autoptr(PgRunList) list = pg_run_list_open(address.text, 0, &connection, error);
    g_autoptr(GPtrArray) runs = list ? pg_run_list_next(list, error) : NULL;
    if (!runs)
        return 1;

    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    PG_PUT_TABLE (document, .key = "runs")
        for (guint i = 0; i < runs->len; i++)
            if (passes(&filter, runs->pdata[i]))
                put_run(document, &address, runs->pdata[i]);
    if (json || document->row_count)
        return 0;
    if (runs->len)
        pg_say("no run on %s matches, of the %u there", address.text, runs->len);
    else
        pg_say("%s has no runs yet; `pagein record --host` sends one", address.text);
    return 0;
}

const CliCommand cli_runs = {
    .name = "runs",
    .summary = "List the runs on a collector",
    .details = "Examples:\n"
               "  pagein runs\n"
               "  pagein runs --host lab --label 'release-*' --since 2d\n"
               "  pagein report pagein://lab/17\n",
    .run = run,
};
