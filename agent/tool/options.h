/* The tool's command line. */
#pragma once

#include "agent/ring.h"
#include "agent/tool/private.h"

#include <pub_tool_xarray.h>

typedef struct {
    const HChar *out;
    XArray *for_sender; /* const HChar *: the options that only the sender acts on */

    int64_t notify_fd;    /* from `pagein record`, or -1 */
    const HChar *channel; /* from the image before a traced exec, or NULL */
} PgOptions;

extern PgOptions pg_options;
extern RingSettings pg_settings;

void pg_options_register(void);
