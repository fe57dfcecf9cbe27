#include "server/refusal.h"

G_DEFINE_QUARK(pagein_refusal, refusal_error)

gboolean refuse(GError **error, Pagein__Refusal__Cause cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(REFUSAL_ERROR, cause, format, arguments));
    va_end(arguments);
    return FALSE;
}

Pagein__Refusal__Cause refusal_cause(const GError *error)
{
    if (error->domain == REFUSAL_ERROR)
        return error->code;
    return g_error_matches(error, PG_ERROR, PG_ERROR_LIMIT) ? CAUSE(LIMIT) : CAUSE(MALFORMED);
}
