#include "cli/doctor/doctor.h"

#include <string.h>

void doctor_add(Doctor *doctor, const char *check, DoctorStatus status, const char *fix,
                const char *format, ...)
{
    static const char *const names[] = {"ok", "warning", "failed"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *finding = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    PgDocument *document = doctor->document;
    doctor->has_failed |= status == DOCTOR_FAILED;
    pg_put_row(document);
    pg_put(document, "check", NULL, pg_text(check));
    pg_put(document, "status", NULL, pg_text(names[status]));
    pg_put(document, "finding", NULL, pg_text(finding));
    pg_put(document, "fix", NULL, pg_text(fix));
    g_autofree char *start = g_strdup_printf("%-12s%-9s", check, names[status]);
    g_autofree char *fix_start = g_strdup_printf("%*s", (int)strlen(start), "fix: ");
    pg_put_folded(document, start, pg_text(finding), 0);
    if (fix)
        pg_put_folded(document, fix_start, pg_text(fix), 0);
}

gboolean doctor_run(const char *const *argv, char **text)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *output = NULL;
    g_autofree char *messages = NULL;
    int status;
    gboolean succeeded = g_spawn_sync(NULL, (GStrv)argv, NULL, G_SPAWN_STDIN_FROM_DEV_NULL, NULL,
                                      NULL, &output, &messages, &status, &error) &&
                         g_spawn_check_wait_status(status, &error);
    *text = g_strstrip(g_strconcat(output ? output : "", messages, NULL));
    if (!succeeded && !**text) {
        g_free(*text);
        *text = g_strdup(error->message);
    }
    return succeeded;
}
