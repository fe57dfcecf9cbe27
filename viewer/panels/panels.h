/* The parts of the window that lie around its tabs. Each is in the file of its name. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/session.h"

GtkWidget *choice_bar_new(Session *session);
GtkWidget *event_list_new(Session *session);
GtkWidget *page_panel_new(Session *session);
GtkWidget *part_bar_new(Session *session);
GtkWidget *run_panel_new(Session *session);
GtkWidget *process_tree_new(Session *session);
GtkWidget *record_form_new(Session *session);
GtkWidget *recording_bar_new(Session *session);
GtkWidget *run_list_new(Session *session);
GtkWidget *transport_new(Session *session);
GtkWidget *run_title_new(Session *session);
GtkWidget *run_state_new(Session *session);
GtkWidget *warning_bar_new(Session *session);
GtkWidget *start_page_new(Session *session);
