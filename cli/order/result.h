/* What `pagein order` prints. */
#pragma once

#include <stdio.h>

#include "cli/order/relink.h"
#include "lib/report/document.h"

/* Puts the figures, the commands to use and the advice. `relinked` is NULL without --link. */
void cli_order_report(PgDocument *document, const PgLinkOrder *order, const CliRecipe *recipe,
                      const GPtrArray *runs, const CliRelinked *relinked);
