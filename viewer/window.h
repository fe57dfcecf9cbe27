/* The main window, which lasts as long as the program. */
#pragma once

#include "viewer/tabs/view.h"

#define WINDOW_TABS 11

typedef struct {
    Session *session;
    GtkWidget *widget;
    GtkWidget *pages; /* This stack shows either the start page or the run. */
    GtkWidget *tabs;
    GtkWidget *events;
    GtkWidget *surroundings[3]; /* These show the open run's processes, facts and moment. */
    View views[WINDOW_TABS];
} Window;

/* Returns the number of the tab with this name, or -1 if there is none. */
int window_find_tab(const char *name);

/* Returns the number of the tab that Alt and this key lead to, or -1 if there is none. */
int window_find_tab_of_key(guint keyval);

/* Shows the window, with the session's run or else the start page. Closing it quits gtk_main(). */
Window *window_new(Session *session, int tab);

void window_show_tab(Window *window, int tab);
const View *window_view(const Window *window);
