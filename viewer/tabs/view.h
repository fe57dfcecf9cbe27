/* One tab of the window. window.c lists them. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/profile.h"

typedef struct {
    GtkWidget *widget;
    GtkWidget *search; /* This is the entry that Ctrl+F goes to, or NULL. */
} View;

View overview_view_new(Session *session, Profile *profile);
View memory_view_new(Session *session, Profile *profile);
View virtual_view_new(Session *session, Profile *profile);
View physical_view_new(Session *session, Profile *profile);
View swap_view_new(Session *session, Profile *profile);
View timeline_view_new(Session *session, Profile *profile);
View code_view_new(Session *session, Profile *profile);
View layout_view_new(Session *session, Profile *profile);
View calls_view_new(Session *session, Profile *profile);
View files_view_new(Session *session, Profile *profile);
View compare_view_new(Session *session, Profile *profile);
