#include "cli/format.h"

#include "lib/base/error.h"

gboolean cli_format_check(const CliFormat *format, GError **error)
{
    static const char *const names[] = {"text", "json", "markdown", "html", NULL};
    if (format->name && !g_strv_contains(names, format->name))
        return pg_fail(error, PG_ERROR_USAGE,
                       "there is no format '%s'; use text, json, markdown or html", format->name);
    if (format->name && format->json && !g_str_equal(format->name, "json"))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--json and --format %s ask for two formats; give only one of them",
                       format->name);
    return TRUE;
}

PgDocument *cli_format_document(const CliFormat *format, const CliCommand *command,
                                const char *subject)
{
    const char *name = format->name ?: format->json ? "json" : "text";
    g_autofree char *whole_command = g_strconcat("pagein ", command->name, NULL);
    if (g_str_equal(name, "markdown"))
        return pg_markdown_document_new(stdout, whole_command, subject);
    if (g_str_equal(name, "html"))
        return pg_html_document_new(stdout, whole_command, subject);
    return cli_document_new(g_str_equal(name, "json"), stdout);
}
