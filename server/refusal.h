/* Errors that a client is told of. Their code is the Refusal's cause. */
#pragma once

#include "lib/base/error.h"
#include "lib/recording/item.h"

#define REFUSAL_ERROR (refusal_error_quark())
#define CAUSE(name) PAGEIN__REFUSAL__CAUSE__##name
#define CAUSE_COUNT (CAUSE(BUSY) + 1)

GQuark refusal_error_quark(void);

/* Sets `error` and returns FALSE. */
gboolean refuse(GError **error, Pagein__Refusal__Cause cause, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Returns the cause to tell a client for any error, even one that refuse() did not make. */
Pagein__Refusal__Cause refusal_cause(const GError *error);
