/* The files, functions and pages that differ between two runs, each in a table of its own. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/comparison.h"

typedef struct ChangeTables ChangeTables;

ChangeTables *change_tables_new(Session *session);
GtkWidget *change_tables_widget(const ChangeTables *tables);

/* Shows a difference that has a diff, or nothing for NULL. It is borrowed until the next call. */
void change_tables_set(ChangeTables *tables, const Difference *difference);

/* Lists only the rows that have this text in one of their names, in any case. */
void change_tables_set_search(ChangeTables *tables, const char *text);
