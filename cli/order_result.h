/* What `pagein order` prints. */
#pragma once

#include <stdio.h>

#include "order_link.h"
#include "table.h"

/* A new object. `relinked` is NULL without --link. */
json_t *cli_order_result(const PgLinkOrder *order, const CliRecipe *recipe, const GPtrArray *runs,
                         const CliRelinked *relinked);

void cli_order_print(const json_t *result, FILE *stream);
