/* Why a run has no pages to show, in place of an empty view. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

/*
 * Returns a new string with the reason and the way out, or NULL if there is nothing to explain. The
 * caller must hold the session's lock.
 */
char *absence_explain(const Session *session);

/* Does the same for a view of single pages, which a counted run has none of. */
char *absence_explain_counting(const Session *session, void *unused);

/* Adds a hidden label to `overlay`, for covering the view in it, and returns the label. */
GtkWidget *absence_notice_new(GtkWidget *overlay);

/* Returns a new widget that holds `view`, and covers it with the reason while there is one. */
GtkWidget *absence_cover(Session *session, GtkWidget *view);

/* Does the same for a view that has reasons of its own. `explain` is like absence_explain(). */
GtkWidget *absence_cover_also(Session *session, GtkWidget *view,
                              char *(*explain)(const Session *session, void *data), void *data);
