#include "agent/sender/options.h"

#include "lib/base/error.h"

gboolean sender_options_parse(SenderOptions *options, char **argv, GError **error)
{
    *options = (SenderOptions){.socket = -1, .ring_fd = -1, .log_fd = -1, .notify_fd = -1};
    const GOptionEntry entries[] = {
        {"socket", .arg = G_OPTION_ARG_INT, .arg_data = &options->socket},
        {"ring", .arg = G_OPTION_ARG_INT, .arg_data = &options->ring_fd},
        {"log", .arg = G_OPTION_ARG_INT, .arg_data = &options->log_fd},
        {"notify", .arg = G_OPTION_ARG_INT, .arg_data = &options->notify_fd},
        {"pagein-out", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options->out},
        {"pagein-host", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options->host},
        {"pagein-label", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options->label},
        {"pagein-key-file", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options->key_file},
        {"pagein-insecure", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options->insecure},
        {"pagein-symbols", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options->symbols},
        {"pagein-clock", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options->clock},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) words = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &words, NULL) || options->socket < 0)
        return pg_fail(error, PG_ERROR_USAGE,
                       "only the Valgrind tool runs pagein-sender; see `pagein record --help`");
    return TRUE;
}

void sender_options_clear(SenderOptions *options)
{
    g_free(options->out);
    g_free(options->host);
    g_free(options->label);
    g_free(options->key_file);
    g_free(options->insecure);
    g_free(options->symbols);
    g_free(options->clock);
}
