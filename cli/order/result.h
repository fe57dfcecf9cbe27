/* What `pagein order` prints. */
#pragma once

#include <stdio.h>

#include "cli/order/relink.h"
#include "lib/report/document.h"

/* `relinked` is NULL without --link. */
void cli_order_report(PgDocument *document, const PgLinkOrder *order, const CliRecipe *recipe,
                      const GPtrArray *runs, const CliRelinked *relinked);
