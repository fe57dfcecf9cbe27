/* Why a run has no pages to show, in place of an empty view. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

/* The reason and the way out, or NULL if the run has pages or may yet get them. Needs the lock. */
char *absence_explain(const Session *session);

/* A hidden label to lay over a view. */
GtkWidget *absence_notice_new(GtkWidget *overlay);

/* Returns `view`, in a widget that covers it with the reason while there is one. */
GtkWidget *absence_cover(Session *session, GtkWidget *view);
