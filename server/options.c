#include "server/options.h"

#include "lib/base/options.h"
#include "lib/base/quantity.h"

#define DEFAULT_MAX_CONNECTIONS 4096
#define DEFAULT_FORWARD_INTERVAL "5s"
#define DEFAULT_FORWARD_MAX_AGE "30d"

static gboolean parse_forwarding(ForwardSettings *forward, const char *interval,
                                 const char *max_age, GError **error)
{
    if (!forward->urls && (interval || max_age || forward->connection.credentials_path ||
                           forward->connection.ca_path))
        return pg_fail(error, PG_ERROR_USAGE, "the --clickhouse-* options need --clickhouse URL");
    return pg_parse_seconds(interval ? interval : DEFAULT_FORWARD_INTERVAL, &forward->interval_s,
                            error) &&
           pg_parse_seconds(max_age ? max_age : DEFAULT_FORWARD_MAX_AGE, &forward->max_age_s,
                            error);
}

gboolean options_parse(Options *options, char **argv, GError **error)
{
    g_autofree char *listen = NULL;
    g_autofree char *metrics = NULL;
    g_autofree char *max_age = NULL;
    g_autofree char *max_size = NULL;
    g_autofree char *interval = NULL;
    g_autofree char *forward_max_age = NULL;
    g_autofree char *advertised = NULL;
    ForwardSettings *forward = &options->settings.forward;
    int max_connections = DEFAULT_MAX_CONNECTIONS;
    const GOptionEntry entries[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &listen,
         "Where to listen (default: 127.0.0.1:7246); port 0 picks one", "ADDR:PORT"},
        {"data", 0, 0, G_OPTION_ARG_FILENAME, &options->data_folder,
         "Where to store runs (default: $XDG_DATA_HOME/pagein)", "DIR"},
        {"keys", 0, 0, G_OPTION_ARG_FILENAME, &options->key_folder,
         "Where its keys are, or are made (default: $XDG_CONFIG_HOME/pagein)", "DIR"},
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &options->insecure,
         "Let in clients that have no key; for closed labs only", NULL},
        {"max-age", 0, 0, G_OPTION_ARG_FILENAME, &max_age,
         "Remove what is older than this, as 12h or 30d", "TIME"},
        {"max-size", 0, 0, G_OPTION_ARG_FILENAME, &max_size,
         "Remove the oldest data to stay under this, as 500M or 20G", "SIZE"},
        {"max-connections", 0, 0, G_OPTION_ARG_INT, &max_connections,
         "Refuse clients past this many (default: " G_STRINGIFY(DEFAULT_MAX_CONNECTIONS) ")", "N"},
        {"metrics", 0, 0, G_OPTION_ARG_FILENAME, &metrics,
         "Serve /metrics and /healthz over HTTP there", "ADDR:PORT"},
        {"clickhouse", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &forward->urls,
         "Forward events to this server; repeat it for more shards", "URL"},
        PG_CLICKHOUSE_OPTIONS(&forward->connection),
        {"clickhouse-interval", 0, 0, G_OPTION_ARG_FILENAME, &interval,
         "How long to gather events for an insert (default: " DEFAULT_FORWARD_INTERVAL ")", "TIME"},
        {"clickhouse-max-age", 0, 0, G_OPTION_ARG_FILENAME, &forward_max_age,
         "How long ClickHouse keeps them (default: " DEFAULT_FORWARD_MAX_AGE ")", "TIME"},
        {"advertise", 0, 0, G_OPTION_ARG_FILENAME, &advertised,
         "This collector's address in the answers of `pagein fleet`", "HOST[:PORT]"},
        {"backup", 0, 0, G_OPTION_ARG_FILENAME, &options->backup_path,
         "Copy the store, even while a collector runs, to a new file, and exit", "FILE"},
        {"restore", 0, 0, G_OPTION_ARG_FILENAME, &options->restore_path,
         "Make this backup the store, keep the earlier one aside, and exit", "FILE"},
        {0},
    };
    static const PgSyntax syntax = {
        .name = "pagein-collector",
        .summary = "Stores the runs that producers send, and serves them to readers.",
        .details = "Examples:\n"
                   "  pagein-collector\n"
                   "  pagein-collector --listen 0.0.0.0:7246 --max-age 30d --max-size 20G\n"
                   "  pagein-collector --backup monday.db\n",
    };
    g_auto(GStrv) operands =
        pg_options_parse(&syntax, (const GOptionEntry *[]){entries, NULL}, argv, error);
    if (!operands)
        return FALSE;
    if (*operands)
        return pg_fail(error, PG_ERROR_USAGE, "unexpected argument '%s'", *operands);
    if (options->backup_path && options->restore_path)
        return pg_fail(error, PG_ERROR_USAGE, "give either --backup or --restore");
    if (max_connections < 1)
        return pg_fail(error, PG_ERROR_USAGE, "--max-connections must be at least 1");

    Settings *settings = &options->settings;
    settings->max_connections = max_connections;
    options->has_metrics = metrics != NULL;
    if (!options->data_folder)
        options->data_folder = g_build_filename(g_get_user_data_dir(), "pagein", NULL);
    return pg_address_parse_listener(listen ? listen : "127.0.0.1", &options->listen, error) &&
           (!metrics || pg_address_parse_listener(metrics, &options->metrics, error)) &&
           (!advertised || pg_address_parse(advertised, &options->advertised, error)) &&
           parse_forwarding(forward, interval, forward_max_age, error) &&
           (!max_age || pg_parse_seconds(max_age, &settings->max_age_s, error)) &&
           (!max_size || pg_parse_bytes(max_size, &settings->max_size_bytes, error));
}

void options_clear(Options *options)
{
    g_free(options->data_folder);
    g_free(options->key_folder);
    g_free(options->backup_path);
    g_free(options->restore_path);
    g_strfreev(options->settings.forward.urls);
    g_free(options->settings.forward.connection.credentials_path);
    g_free(options->settings.forward.connection.ca_path);
}
