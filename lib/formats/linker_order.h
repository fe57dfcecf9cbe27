/* An order as each linker takes it. */
#pragma once

#include "analysis/order.h"

/* "lld", "gold", "bfd", "mold" or "bolt". */
const char *pg_linker_name(PgLinker linker);

/*
 * A new text: symbols for lld, section names for gold, a linker script for GNU ld and for mold's
 * pre-link, and for BOLT the list of functions that goes with its profile.
 */
GString *pg_linker_order_format(const PgLinkOrder *order);

/* The words to give a compiler driver for the link that reads the file at `path`. */
GStrv pg_linker_order_flags(PgLinker linker, const char *path);
