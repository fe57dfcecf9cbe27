/* The whole window as a PNG. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

/* Not under the lock. */
GBytes *screenshot_take(GtkWidget *window);
gboolean screenshot_save(GBytes *picture, const char *path, GError **error);

/* Runs the main loop until the window has caught up with its run, and saves it. */
gboolean screenshot_when_ready(GtkWidget *window, Session *session, const char *path,
                               GError **error);
