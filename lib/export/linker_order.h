/* An order as each linker takes it. */
#pragma once

#include "lib/analysis/order/order.h"

/* "lld", "gold", "bfd", "mold" or "bolt". */
const char *pg_linker_name(PgLinker linker);

/*
 * A new text: symbols for lld, section names for gold, a linker script for GNU ld and for mold's
 * pre-link, and for BOLT the list of functions that goes with its profile.
 */
GString *pg_linker_order_format(const PgLinkOrder *order);

/* The script that pg_linker_order_format_patterns() returns begins with this line. */
#define PG_PATTERNS_HEADING "/* pagein order: the functions whose names change at an edit */\n"

/*
 * Returns a new linker script for lld, whose list of symbols can have no wildcards. The script
 * finds the functions whose names have a pattern, whatever they are called in a later build.
 */
GString *pg_linker_order_format_patterns(const PgLinkOrder *order);

/* The words to give a compiler driver for the link that reads the order, and for lld perhaps the
 * script of patterns. `patterns_path` may be NULL. */
GStrv pg_linker_order_flags(PgLinker linker, const char *path, const char *patterns_path);
