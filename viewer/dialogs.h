/* Choosing a file, and saving the window as a picture. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

/*
 * Asks the user for a recording, and opens it. `widget` may be any widget in the window. The caller
 * of any dialog must not hold the session's lock.
 */
void dialog_open_file(GtkWidget *widget, Session *session);
void dialog_save_picture(GtkWidget *widget);

/*
 * Each of these asks for a file, and returns its path as a new string, or NULL if none is chosen.
 */
char *dialog_choose_recording(GtkWidget *widget, const char *title);
char *dialog_choose_file(GtkWidget *widget, const char *title);
