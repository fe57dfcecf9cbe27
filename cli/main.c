/* `pagein`: finds the subcommand, runs it, and prints its error. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "lib/base/error.h"
#include "lib/base/options.h"
#include "lib/base/relay.h"
#include "lib/recording/output.h"

#define COMMAND(name) extern const CliCommand name;
#include "commands.inc"
#undef COMMAND

static const CliCommand *const commands[] = {
#define COMMAND(name) &(name),
#include "commands.inc" /* NOLINT(readability-duplicate-include) */
#undef COMMAND
};

/* Answers an option that comes before any command, such as --help. */
static int answer(const char *option)
{
    g_autoptr(GString) summary =
        g_string_new("Shows which pages a program touches, in what order and why.\n\nCommands:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        g_string_append_printf(summary, "\n  %-14s%s", commands[i]->name, commands[i]->summary);
    PgSyntax syntax = {
        .name = "pagein",
        .operands = "COMMAND ...",
        .summary = summary->str,
        .details =
            "Each COMMAND has its own --help. A SOURCE is a recording, a pagein.PID text file,\n"
            "a perf.data, - for standard input, or pagein://HOST[:PORT]/RUN, where RUN is a\n"
            "number or `last`.\n\nExamples:\n"
            "  pagein record -o ls.pagein -- ls -l\n"
            "  pagein report ls.pagein\n"
            "  pagein report --help\n"};
    g_strfreev(pg_options_parse(&syntax, (const GOptionEntry *[]){NULL},
                                (char *[]){"pagein", (char *)option, NULL}, NULL));
    pg_say("unknown option '%s'; see `pagein --help`", option);
    return 2;
}

static int run(const CliCommand *command, GStrv argv)
{
    g_autoptr(GError) error = NULL;
    int status = command->run(command, argv, &error);
    if (!error)
        return status;
    if (error->domain != G_OPTION_ERROR && !g_error_matches(error, PG_ERROR, PG_ERROR_USAGE))
        return pg_error_exit_status(error);
    pg_say("%s; see `pagein %s --help`", error->message, command->name);
    return 2;
}

static int run_named(GStrv argv)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(argv[0], commands[i]->name) == 0)
            return run(commands[i], argv);
    pg_say("unknown command '%s'; see `pagein --help`", argv[0]);
    return 2;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        pg_say("give a COMMAND; see `pagein --help`");
        return 2;
    }
    if (strcmp(argv[1], "help") == 0)
        return argc > 2 ? run_named((char *[]){argv[2], "--help", NULL}) : answer("--help");
    return argv[1][0] == '-' ? answer(argv[1]) : run_named(argv + 1);
}

int main(int argc, char **argv)
{
    pg_hold_standard_fds();
    setlocale(LC_CTYPE, "");
    g_set_prgname("pagein");
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        pg_say("cannot write to standard output: %s", g_strerror(errno));
        return 1;
    }
    return pg_command_end(status);
}
