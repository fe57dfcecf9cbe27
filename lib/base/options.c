#include "lib/base/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const GOptionEntry HELP = {"help", 'h', .description = "Show help options"};

static void add_description(GVariantBuilder *options, const GOptionEntry *entry)
{
    g_variant_builder_add(options, "(ysss)", entry->short_name, entry->long_name,
                          entry->arg_description ?: "", entry->description);
}

static char *describe(const PgSyntax *syntax, const GOptionEntry *const *tables,
                      const GOptionEntry *version)
{
    GVariantBuilder options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ysss)"));
    add_description(&options, &HELP);
    for (; *tables; tables++)
        for (const GOptionEntry *entry = *tables; entry->long_name; entry++)
            add_description(&options, entry);
    add_description(&options, version);
    g_autoptr(GVariant) all = g_variant_new(PG_DESCRIPTION_TYPE, syntax->operands ?: "",
                                            syntax->summary, syntax->details, &options);
    return g_variant_print(all, FALSE);
}

GStrv pg_options_parse(const PgSyntax *syntax, const GOptionEntry *const *tables, char **argv,
                       GError **error)
{
    g_auto(GStrv) operands = NULL;
    gboolean wants_version = FALSE, wants_description = FALSE;
    const GOptionEntry common[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &wants_version, "Print the version", NULL},
        {PG_DESCRIBE, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &wants_description, NULL, NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(syntax->operands);
    g_option_context_set_summary(context, syntax->summary);
    g_option_context_set_description(context, syntax->details);
    g_option_context_set_strict_posix(context, syntax->runs_a_command);
    for (const GOptionEntry *const *table = tables; *table; table++)
        g_option_context_add_main_entries(context, *table, NULL);
    g_option_context_add_main_entries(context, common, NULL);

    /* GOption begins the usage line with the program's name, which is also that of messages. */
    g_autofree char *program = g_strndup(syntax->name, strcspn(syntax->name, " "));
    g_auto(GStrv) words = g_strdupv(argv);
    g_set_prgname(syntax->name);
    gboolean is_parsed = g_option_context_parse_strv(context, &words, error);
    g_set_prgname(program);
    if (!is_parsed)
        return NULL;
    if (wants_version || wants_description) {
        char *answer = wants_version ? g_strconcat(program, " " PAGEIN_VERSION, NULL)
                                     : describe(syntax, tables, common);
        puts(answer);
        g_free(answer);
        exit(fflush(stdout) != 0 || ferror(stdout));
    }
    return operands ? g_steal_pointer(&operands) : g_new0(char *, 1);
}
