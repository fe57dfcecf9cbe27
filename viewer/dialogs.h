/* Choosing a recording to open, and saving the window as a picture. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

/* `widget` is any in the window. Not under the lock. */
void dialog_open_file(GtkWidget *widget, Session *session);
void dialog_save_picture(GtkWidget *widget);
