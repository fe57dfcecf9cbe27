#include "command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "stream/error.h"

static void add_connection_options(GOptionContext *context, PgSourceOptions *connection,
                                   char **key_file)
{
    const GOptionEntry options[] = {
        {"key-file", 0, 0, G_OPTION_ARG_FILENAME, key_file,
         "The collector's key (default: from $XDG_CONFIG_HOME/pagein)", "FILE"},
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &connection->insecure,
         "Use no key, with a collector that was started with --insecure", NULL},
        {0},
    };
    g_option_context_add_main_entries(context, options, NULL);
}

/* Exits, as GOption does after --help. */
static gboolean print_version(const char *option G_GNUC_UNUSED, const char *value G_GNUC_UNUSED,
                              void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    exit(puts("pagein " PAGEIN_VERSION) < 0 || fflush(stdout) != 0);
}

static gboolean check_count(const CliCommand *command, GStrv operands, guint min_count,
                            guint max_count, GError **error)
{
    guint count = g_strv_length(operands);
    if (count < min_count)
        return pg_fail(error, PG_ERROR_USAGE, "%s needs %s", command->name, command->operands);
    if (count > max_count)
        return pg_fail(error, PG_ERROR_USAGE, "unexpected argument '%s'", operands[max_count]);
    return TRUE;
}

GStrv cli_parse_tables(const CliCommand *command, GStrv argv, const GOptionEntry *const *tables,
                       PgSourceOptions *connection, guint min_count, guint max_count,
                       GError **error)
{
    g_autofree char *key_file = NULL;
    g_auto(GStrv) operands = NULL;
    const GOptionEntry rest[] = {
        {"version", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, print_version,
         "Print the version", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, command->details);
    g_option_context_set_strict_posix(context, command->runs_a_command);
    for (; *tables; tables++)
        g_option_context_add_main_entries(context, *tables, NULL);
    if (connection)
        add_connection_options(context, connection, &key_file);
    g_option_context_add_main_entries(context, rest, NULL);

    /* GOption begins the usage line with the program's name. */
    g_autofree char *full_name = g_strconcat("pagein ", command->name, NULL);
    g_set_prgname(full_name);
    g_auto(GStrv) words = g_strdupv(argv);
    gboolean parsed = g_option_context_parse_strv(context, &words, error);
    g_set_prgname("pagein");

    if (!operands)
        operands = g_new0(char *, 1);
    if (!parsed || !check_count(command, operands, min_count, max_count, error))
        return NULL;
    if (connection && key_file)
        connection->key_file = g_intern_string(key_file);
    return g_steal_pointer(&operands);
}

GStrv cli_parse(const CliCommand *command, GStrv argv, const GOptionEntry *options,
                PgSourceOptions *connection, guint min_count, guint max_count, GError **error)
{
    const GOptionEntry *const tables[] = {options, NULL};
    return cli_parse_tables(command, argv, tables, connection, min_count, max_count, error);
}

char *cli_installed_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(self ? self : "/usr/bin/pagein");
    g_autofree char *prefix = g_path_get_dirname(bin);
    return g_build_filename(prefix, relative, NULL);
}

PgDocument *cli_document_new(gboolean json, FILE *out)
{
    struct winsize size;
    return json ? pg_json_document_new(out)
                : pg_text_document_new(out, ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col
                                                                                       : 0);
}
