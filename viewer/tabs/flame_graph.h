/*
 * A flame graph, callers above callees. A click zooms into a function, or back out. A tree of one
 * run is coloured by file, and a tree of two runs by how each function grew or shrank.
 */
#pragma once

#include <gtk/gtk.h>

#include "lib/analysis/flame/flame.h"

typedef struct FlameGraph FlameGraph;

/* The callbacks of a graph, each of which may be NULL. */
typedef struct {
    void (*chosen)(void *data, const PgFlame *flame);    /* The user has zoomed to a function. */
    void (*activated)(void *data, const PgFlame *flame); /* A double click or Enter does this. */
    void *data;
} FlameActions;

/* A box in brackets stands for a file, a cause or missing callers. */
static inline gboolean flame_is_function(const PgFlame *flame)
{
    return flame->parent && *flame->name != '[';
}

FlameGraph *flame_graph_new(const char *name, const FlameActions *actions);
GtkWidget *flame_graph_widget(const FlameGraph *graph);

/*
 * Shows a tree, or nothing for NULL, and keeps the zoom if it can. The graph borrows the tree until
 * the next call. `noun` is a constant that names what is counted, such as "fault". It is NULL for
 * bytes.
 */
void flame_graph_set_tree(FlameGraph *graph, const PgFlame *root, const char *noun);

/* Scrolls past the callers that nearly all of the tree has, to where it begins to branch. */
void flame_graph_scroll_to_branches(const FlameGraph *graph);

/* Dims every function that does not have this text in its name or its file's, in any case. */
void flame_graph_set_search(FlameGraph *graph, const char *text);
