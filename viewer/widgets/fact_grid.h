/* Names with values that can be selected and copied. A name without a value is hidden. */
#pragma once

#include <gtk/gtk.h>

GtkWidget *fact_grid_new(void);

/*
 * Sets a row's name and value. Rows are made when they are first set, which must be in order. The
 * function frees `value`, which may be NULL.
 */
void fact_grid_take(GtkWidget *grid, int row, const char *name, char *value);
