#include "cli/command.h"
#include "lib/base/error.h"
#include "lib/net/address.h"
#include "lib/net/run_list.h"

typedef struct {
    PgAddress address;
    uint64_t run;
} Target;

static gboolean parse_target(const char *operand, const char *host, Target *target, GError **error)
{
    if (pg_is_url(operand))
        return pg_url_parse(operand, &target->address, &target->run, error);
    return pg_address_parse(host ? host : "localhost", &target->address, error) &&
           pg_run_parse(operand, &target->run, error);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *host = NULL;
    PgSourceOptions connection = {0};
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &host,
         "The collector, for runs given by number (default: localhost)", "HOST[:PORT]"},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, &connection, 1, G_MAXUINT, error);
    if (!operands)
        return 1;
    guint count = g_strv_length(operands);
    g_autofree Target *targets = g_new(Target, count);
    for (guint i = 0; i < count; i++)
        if (!parse_target(operands[i], host, &targets[i], error))
            return 1;

    int status = 0;
    for (const Target *target = targets; target < targets + count; target++) {
        g_autoptr(GError) failure = NULL;
        uint64_t removed = pg_run_remove(target->address.text, target->run, &connection, &failure);
        g_autofree char *url = pg_url_new(&target->address, removed);
        if (removed)
            pg_say("removed %s", url);
        else
            status = pg_error_exit_status(failure);
    }
    return status;
}

const CliCommand cli_rm = {
    .name = "rm",
    .operands = "RUN...",
    .summary = "Remove runs from a collector",
    .details =
        "RUN is a number, `last` or pagein://HOST[:PORT]/RUN. Removing takes the right both\n"
        "to send and to read: the two keys, or one that has both rights.\n\nExamples:\n"
        "  pagein rm 17 18 --host lab\n"
        "  pagein rm pagein://lab/last\n",
    .run = run,
};
