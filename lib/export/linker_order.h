/* Writes an order in the form that each linker takes. */
#pragma once

#include "lib/analysis/order/order.h"

/* Returns "lld", "gold", "bfd", "mold" or "bolt". */
const char *pg_linker_name(PgLinker linker);

/*
 * Returns the new text of an order file. For lld it lists symbols, and for gold it lists sections.
 * For GNU ld and for mold's pre-link it is a linker script. For BOLT it is the list of functions
 * that goes with the profile.
 */
GString *pg_linker_order_format(const PgLinkOrder *order);

/* The script that pg_linker_order_format_patterns() returns begins with this line. */
#define PG_PATTERNS_HEADING "/* pagein order: the functions whose names change at an edit */\n"

/*
 * Returns a new linker script for lld, whose list of symbols can have no wildcards. The script
 * finds the functions whose names have a pattern, whatever they are called in a later build.
 */
GString *pg_linker_order_format_patterns(const PgLinkOrder *order);

/*
 * Returns a new list of the words that make a compiler driver link with the order at `path`. For
 * lld, `patterns_path` is the script of patterns, or NULL if there is none.
 */
GStrv pg_linker_order_flags(PgLinker linker, const char *path, const char *patterns_path);
