/* A profile's flame graph, callers above callees. A click zooms into a function, or back out. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/profile.h"

typedef struct FlameGraph FlameGraph;

FlameGraph *flame_graph_new(Session *session, Profile *profile);
GtkWidget *flame_graph_widget(const FlameGraph *graph);

/* Dims every function that does not have this text in its name or its file's, in any case. */
void flame_graph_set_search(FlameGraph *graph, const char *text);
