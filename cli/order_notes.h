/* Says where an order cannot help, and what would. */
#pragma once

#include "analysis/order.h"
#include "table.h"

/* Appends {"kind", "text"}. */
void cli_order_note(json_t *notes, const char *kind, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Appends the notes that follow from the order and from the rows of its pages. */
void cli_order_advise(json_t *notes, const PgLinkOrder *order, const json_t *rows);
