/* The whole window as a PNG. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

/* Returns the window's picture as new PNG data. The caller must not hold the session's lock. */
GBytes *screenshot_take(GtkWidget *window);
gboolean screenshot_save(GBytes *picture, const char *path, GError **error);

/*
 * Runs the main loop until the window has caught up with its run, and saves the picture. It fails
 * if the picture cannot be saved or if the run cannot be read or compared.
 */
gboolean screenshot_when_ready(GtkWidget *window, Session *session, const char *path,
                               GError **error);
