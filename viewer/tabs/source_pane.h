/* A function's source, with the faults or touches of each line beside it. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

typedef struct SourcePane SourcePane;

/* Returns a new pane. `back` is called with `data` when the user wants to leave it. */
SourcePane *source_pane_new(Session *session, GCallback back, void *data);
GtkWidget *source_pane_widget(const SourcePane *pane);

/* Shows a function. Its name and its file's name are printable, and are as a PgFlame has them. */
void source_pane_open(SourcePane *pane, const char *function, const char *file);
