/* What BOLT needs to move the blocks that ran away from those that did not. */
#pragma once

#include "lib/analysis/order/order.h"

#define PG_BOLT_PROFILE_START "no_lbr"

/* A new profile in the no_lbr form: each executed instruction, counted once for each run. */
GString *pg_bolt_format_profile(const PgLinkOrder *order);

/* A new text for -function-order. */
GString *pg_bolt_format_functions(const PgLinkOrder *order);

/* The options for llvm-bolt, less its input and output. */
GStrv pg_bolt_options(const PgLinkOrder *order, const char *profile_path,
                      const char *functions_path);
