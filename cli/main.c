/* `pagein`: finds the subcommand, runs it, and prints its error. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "stream/error.h"
#include "stream/output.h"
#include "stream/relay.h"

#define COMMAND(name) extern const CliCommand name;
#include "commands.inc"
#undef COMMAND

static const CliCommand *const commands[] = {
#define COMMAND(name) &(name),
#include "commands.inc" /* NOLINT(readability-duplicate-include) */
#undef COMMAND
};

static void print_help(FILE *stream)
{
    fputs("Usage: pagein COMMAND [OPTION...]\n\n"
          "Shows which pages a program touches, in what order and why.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nOptions:\n"
          "  -h, --help    Show this help; after a COMMAND, show that one's\n"
          "  --version     Print the version\n"
          "\nA SOURCE is a recording, a pagein.PID text file, a perf.data, - for standard\n"
          "input, or pagein://HOST[:PORT]/RUN, where RUN is a number or `last`.\n\nExamples:\n"
          "  pagein record -o ls.pagein -- ls -l\n"
          "  pagein report ls.pagein\n"
          "  pagein report --help\n",
          stream);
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
    pg_say("unknown %s '%s'; see `pagein --help`", argv[0][0] == '-' ? "option" : "command",
           argv[0]);
    return 2;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return 2;
    }
    if (argc > 2 && strcmp(argv[1], "help") == 0)
        return run_named((char *[]){argv[2], "--help", NULL});
    if (g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_help(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("pagein " PAGEIN_VERSION);
        return 0;
    }
    return run_named(argv + 1);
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
