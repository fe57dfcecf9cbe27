#include <stdio.h>
#include <string.h>

#include "command.h"
#include "doctor.h"
#include "stream/bytes.h"

#define INDENT 21 /* the width of the first two columns */

static const char *field(const json_t *row, const char *key)
{
    return json_string_value(json_object_get(row, key));
}

/* Goes on from column INDENT, and folds the text there if it has lines or is too wide. */
static void print_folded(const char *text)
{
    size_t width = cli_terminal_width();
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (GStrv line = lines; *line; line++) {
        g_autofree char *printable = pg_printable(*line);
        g_auto(GStrv) words = g_strsplit(printable, " ", 0);
        size_t column = INDENT;
        printf("%*s", line == lines ? 0 : INDENT, "");
        for (GStrv word = words; *word; word++) {
            if (word != words && width && column + 1 + strlen(*word) > width)
                column = printf("\n%*s", INDENT, "") - 1;
            else if (word != words)
                column += printf(" ");
            column += printf("%s", *word);
        }
        putchar('\n');
    }
}

static void print_row(const json_t *row)
{
    printf("%-12s%-9s", field(row, "check"), field(row, "status"));
    print_folded(field(row, "finding"));
    if (field(row, "fix")) {
        printf("%*s", INDENT, "fix: ");
        print_folded(field(row, "fix"));
    }
}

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

    g_autoptr(json_t) rows = json_array();
    doctor_check_valgrind(rows);
    doctor_check_kernel(rows);
    doctor_check_huge_pages(rows);
    doctor_check_keys(rows, &connection);
    doctor_check_collector(rows, &address, host != NULL, &connection);

    gboolean failed = FALSE;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        failed |= g_str_equal(field(json_array_get(rows, i), "status"), "failed");
        if (!json)
            print_row(json_array_get(rows, i));
    }
    if (json)
        cli_print_json(rows);
    return failed;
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
