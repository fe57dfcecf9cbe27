#include "doctor.h"

void doctor_note(json_t *rows, const char *check, DoctorStatus status, const char *fix,
                 const char *format, ...)
{
    static const char *const names[] = {"ok", "warning", "failed"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *finding = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_t *row = cli_add_row(rows);
    cli_set_text(row, "check", check);
    cli_set_text(row, "status", names[status]);
    cli_set_text(row, "finding", finding);
    cli_set_text(row, "fix", fix);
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
