/* Choosing a recording to open, and saving the window as a picture. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

/*
 * Asks the user for a recording, and opens it. `widget` may be any widget in the window. The caller
 * of either dialog must not hold the session's lock.
 */
void dialog_open_file(GtkWidget *widget, Session *session);
void dialog_save_picture(GtkWidget *widget);
