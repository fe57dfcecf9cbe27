/* Names with values that can be selected and copied. A name without a value is hidden. */
#pragma once

#include <gtk/gtk.h>

GtkWidget *fact_grid_new(void);

/* Rows are made as they are first set, in order. Takes `value`, which may be NULL. */
void fact_grid_take(GtkWidget *grid, int row, const char *name, char *value);
