/* The part of a document that explains a cgroup's bill. */
#pragma once

#include "lib/analysis/memory/bill.h"
#include "lib/report/document.h"

/* Puts `bill`, which is null for programs and nothing for people if `bill` is NULL. */
void pg_put_bill(PgDocument *document, const PgModel *model, const PgBill *bill);
