#include "lib/base/error.h"

#include <stdio.h>

#include "lib/base/printable.h"

G_DEFINE_QUARK(pagein_error, pg_error)

gboolean pg_fail(GError **error, PgErrorCode code, const char *format, ...)
{
    if (!error)
        return FALSE;
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(PG_ERROR, code, format, arguments));
    va_end(arguments);
    return FALSE;
}

void pg_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *printable = pg_printable(message);
    const char *program = g_get_prgname();
    fprintf(stderr, "%s: %s\n", program ? program : "pagein", printable);
}

int pg_error_exit_status(const GError *error)
{
    pg_say("%s", error->message);
    gboolean usage =
        g_error_matches(error, PG_ERROR, PG_ERROR_USAGE) || error->domain == G_OPTION_ERROR;
    return usage ? 2 : 1;
}
