#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/error.h"
#include "lib/base/options.h"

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
    const GOptionEntry keys[] = {
        PG_KEY_OPTIONS(G_OPTION_ARG_FILENAME, &key_file, connection ? &connection->insecure : NULL),
        {0}};
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (; *tables; tables++)
        g_ptr_array_add(all, (void *)*tables);
    g_ptr_array_add(all, connection ? (void *)keys : NULL);
    g_ptr_array_add(all, NULL);
    g_autofree char *name = g_strconcat("pagein ", command->name, NULL);
    PgSyntax syntax = {name, command->operands, command->summary, command->details,
                       command->runs_a_command};
    g_auto(GStrv) operands =
        pg_options_parse(&syntax, (const GOptionEntry *const *)all->pdata, argv, error);
    if (!operands || !check_count(command, operands, min_count, max_count, error))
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

int cli_run_action(const CliCommand *command, const CliCommand *const *actions, const char *choice,
                   GStrv argv, GError **error)
{
    for (; argv[1] && *actions; actions++)
        if (strcmp(argv[1], strchr((*actions)->name, ' ') + 1) == 0)
            return (*actions)->run(*actions, argv + 1, error);
    g_auto(GStrv) operands = cli_parse(command, argv, NULL, NULL, 1, G_MAXUINT, error);
    if (operands)
        pg_fail(error, PG_ERROR_USAGE, "%s has no action '%s'; choose %s", command->name,
                operands[0], choice);
    return 2;
}

PgDocument *cli_document_new(gboolean json, FILE *out)
{
    struct winsize size;
    return json ? pg_json_document_new(out)
                : pg_text_document_new(out, ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col
                                                                                       : 0);
}
