/* What BOLT needs to move the blocks that ran away from those that did not. */
#pragma once

#include "lib/analysis/order/order.h"

#define PG_BOLT_PROFILE_START "no_lbr"

/*
 * Returns a new profile in BOLT's no_lbr form. An instruction counts once for each run that ran it.
 */
GString *pg_bolt_format_profile(const PgLinkOrder *order);

/* Returns the new text of the file that BOLT's -function-order takes. */
GString *pg_bolt_format_functions(const PgLinkOrder *order);

/* Returns a new list of the options for llvm-bolt, without its input and output. */
GStrv pg_bolt_options(const PgLinkOrder *order, const char *profile_path,
                      const char *functions_path);
