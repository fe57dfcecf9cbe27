/* A cgroup's bill: its parts beside its files, as `pagein memory` prints them. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"
#include "viewer/data/sheets.h"

typedef struct BillTables BillTables;

BillTables *bill_tables_new(Session *session);
GtkWidget *bill_tables_widget(const BillTables *tables);

/*
 * Shows what pg_put_bill() has put, or nothing for NULL. It is borrowed until the next call. Only
 * the files that have `search` in their path are listed.
 */
void bill_tables_set(BillTables *tables, const Sheets *bill, const char *search);
