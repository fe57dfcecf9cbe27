/* Says where an order cannot help, and what would. */
#pragma once

#include "lib/analysis/order/order.h"
#include "lib/report/document.h"

/* The pages of all recordings together, from which the advice follows. */
typedef struct {
    uint64_t code_before;
    uint64_t code_predicted;
    uint64_t code_measured; /* This is 0 without --link. */
    uint64_t data_before;
} CliOrderSums;

/* Puts one piece of advice, as a row of `kind` and `text`. */
void cli_order_remark(PgDocument *document, const char *kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

void cli_order_advise(PgDocument *document, const PgLinkOrder *order, const CliOrderSums *sums);
