#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/doctor/doctor.h"

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *host = NULL;
    gboolean json = FALSE;
    PgSourceOptions connection = {0};
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &host,
         "The collector, which must then answer (default: localhost)", "HOST[:PORT]"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, &connection, 0, 0, error);
    PgAddress address;
    if (!operands || !pg_address_parse(host ? host : "localhost", &address, error))
        return 1;

    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    Doctor doctor = {document, FALSE};
    pg_put_list(document, NULL);
    doctor_check_valgrind(&doctor);
    doctor_check_kernel(&doctor);
    doctor_check_huge_pages(&doctor);
    doctor_check_keys(&doctor, &connection);
    doctor_check_collector(&doctor, &address, host != NULL, &connection);
    pg_put_end(document);
    return doctor.has_failed;
}

const CliCommand cli_doctor = {
    .name = "doctor",
    .summary = "Check Valgrind, the kernel, huge pages, keys and the collector",
    .details = "Tries each part, changes nothing, and says how to fix what it finds. A warning\n"
               "is about something that you may not need. The exit status is 1 if something\n"
               "that is installed, or that you named, does not work.\n\n"
               "Examples:\n"
               "  pagein doctor\n"
               "  pagein doctor --host lab\n",
    .run = run,
};
