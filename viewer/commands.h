/* What the window does on a key. One list serves the keys, the menu and the shortcuts window. */
#pragma once

#include "viewer/window.h"

GtkWidget *commands_menu_new(Window *window);

/* Handles key-press-event for the window. The widget with the focus gets the key first. */
gboolean commands_handle_key(GtkWidget *widget, GdkEventKey *event, Window *window);
