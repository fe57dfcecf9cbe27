#include "viewer/tabs/flame_graph.h"

#include <math.h>
#include <string.h>

#include "lib/report/value.h"
#include "viewer/widgets/canvas.h"
#include "viewer/widgets/widgets.h"

#define ROW_HEIGHT 20
#define MARGIN 8
#define NARROWEST 1.5
#define TRUNK_SHARE 0.75 /* A callee with this much of its caller continues the trunk. */
#define SHOWN_TRUNK_ROWS 3

struct FlameGraph {
    FlameActions actions;
    const PgFlame *root;
    const char *noun;
    GtkWidget *widget;
    GtkWidget *drawing;
    const PgFlame *focus; /* This function is as wide as the graph. It is NULL without a tree. */
    /* These names lead from the root to `focus`, and find it again in the next tree. */
    GPtrArray *path;
    char *search;
};

/* Where a function is drawn. */
typedef struct {
    const PgFlame *flame;
    double x;
    double width;
    int depth;
} Box;

typedef void (*BoxVisitor)(const FlameGraph *graph, Box box, void *data);

static void visit_boxes(const FlameGraph *graph, Box box, BoxVisitor visit, void *data)
{
    visit(graph, box, data);
    gboolean is_above_focus = (guint)box.depth < graph->path->len;
    Box child = {NULL, box.x, 0, box.depth + 1};
    for (guint i = 0; i < box.flame->children->len; i++) {
        child.flame = box.flame->children->pdata[i];
        child.x += is_above_focus ? 0 : child.width;
        child.width = is_above_focus
                          ? box.width
                          : box.width * (double)child.flame->weight / (double)box.flame->weight;
        if (child.width < NARROWEST)
            return;
        if (!is_above_focus || strcmp(child.flame->name, graph->path->pdata[box.depth]) == 0) {
            visit_boxes(graph, child, visit, data);
            if (is_above_focus)
                return;
        }
    }
}

static void visit_graph(const FlameGraph *graph, BoxVisitor visit, void *data)
{
    double width = gtk_widget_get_allocated_width(graph->drawing) - 2 * MARGIN;
    if (graph->focus)
        visit_boxes(graph, (Box){graph->root, MARGIN, width, 0}, visit, data);
}

static Colour colour_of(const Palette *palette, const PgFlame *flame)
{
    if (!flame->before && !flame->after)
        return colour_mix(palette->tones[TONE_BACKGROUND],
                          palette_category(palette, g_str_hash(flame->file)),
                          0.5 + (g_str_hash(flame->name) % 8) / 40.0);
    double growth =
        ((double)flame->after - (double)flame->before) / (double)MAX(flame->before, flame->after);
    return colour_mix(palette->tones[TONE_OTHER],
                      palette->tones[growth > 0 ? TONE_WRITE : TONE_ANON], fabs(growth));
}

static void draw_box(const FlameGraph *graph, Box box, void *data)
{
    const Canvas *canvas = data;
    const Colour *tones = canvas->palette->tones;
    const PgFlame *flame = box.flame;
    Colour colour = colour_of(canvas->palette, flame);
    if (box.depth == 0 || (*graph->search && !strcasestr(flame->name, graph->search) &&
                           !strcasestr(flame->file, graph->search)))
        colour = tones[TONE_EMPTY];
    double y = MARGIN + box.depth * ROW_HEIGHT;
    canvas_box(canvas, colour, round(box.x), y, MAX(round(box.x + box.width) - round(box.x) - 1, 1),
               ROW_HEIGHT - 1);
    if (box.width > 30)
        canvas_text(canvas, colour_for_text_on(colour), box.x + 4,
                    y + (ROW_HEIGHT - 1 - canvas->line_height) / 2.0, box.width - 7, flame->name);
}

static gboolean on_draw(GtkWidget *widget, cairo_t *cr, FlameGraph *graph)
{
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    visit_graph(graph, draw_box, &canvas);
    canvas_focus(&canvas, widget);
    return TRUE;
}

static void hit_box(const FlameGraph *graph G_GNUC_UNUSED, Box box, void *data)
{
    Box *point = data;
    if (box.depth == point->depth && point->x >= box.x && point->x < box.x + box.width)
        point->flame = box.flame;
}

static const PgFlame *flame_at(const FlameGraph *graph, double x, double y)
{
    Box point = {NULL, x, 0, (int)floor((y - MARGIN) / ROW_HEIGHT)};
    visit_graph(graph, hit_box, &point);
    return point.flame;
}

static void measure_box(const FlameGraph *graph G_GNUC_UNUSED, Box box, void *data)
{
    *(int *)data = MAX(*(int *)data, box.depth + 1);
}

static char *describe(const FlameGraph *graph, const PgFlame *flame)
{
    PgValue name = PG_PHRASE("{}{}{}", pg_text(flame->name), pg_text(*flame->file ? " in " : ""),
                             pg_text(flame->file));
    if (!flame->before && !flame->after)
        return pg_value_text(PG_PHRASE("{}\n{}, {}", name,
                                       graph->noun ? pg_count_of(flame->weight, graph->noun)
                                                   : pg_size(flame->weight),
                                       pg_share(flame->weight, graph->root->weight)));
    return pg_value_text(PG_PHRASE("{}\n{} before, {} after ({})", name,
                                   pg_count_of(flame->before, graph->noun), pg_count(flame->after),
                                   pg_growth(pg_count(flame->before), pg_count(flame->after))));
}

static void set_focus(FlameGraph *graph, const PgFlame *focus)
{
    graph->focus = focus;
    g_ptr_array_set_size(graph->path, 0);
    for (const PgFlame *flame = focus; flame && flame->parent; flame = flame->parent)
        g_ptr_array_insert(graph->path, 0, g_strdup(flame->name));
    int rows = 0;
    if (focus)
        visit_boxes(graph, (Box){graph->root, 0, 2000, 0}, measure_box, &rows);
    gtk_widget_set_size_request(graph->drawing, -1, rows * ROW_HEIGHT + 2 * MARGIN);
    g_autofree char *words = focus ? describe(graph, focus) : g_strdup("");
    atk_object_set_description(gtk_widget_get_accessible(graph->drawing), words);
    gtk_widget_queue_draw(graph->drawing);
}

static void choose(FlameGraph *graph, const PgFlame *flame)
{
    set_focus(graph, flame);
    if (graph->actions.chosen)
        graph->actions.chosen(graph->actions.data, flame);
}

static gboolean activate(const FlameGraph *graph)
{
    if (graph->actions.activated)
        graph->actions.activated(graph->actions.data, graph->focus);
    return TRUE;
}

static gboolean on_button(GtkWidget *widget, GdkEventButton *event, FlameGraph *graph)
{
    const PgFlame *flame = flame_at(graph, event->x, event->y);
    gtk_widget_grab_focus(widget);
    if (!flame || event->button != GDK_BUTTON_PRIMARY)
        return TRUE;
    if (event->type == GDK_2BUTTON_PRESS)
        return activate(graph);
    choose(graph, flame);
    return TRUE;
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, FlameGraph *graph)
{
    const PgFlame *focus = graph->focus;
    int sideways = (event->keyval == GDK_KEY_Right) - (event->keyval == GDK_KEY_Left);
    guint index;
    if (focus && (event->keyval == GDK_KEY_Return || event->keyval == GDK_KEY_KP_Enter))
        return activate(graph);
    if (!focus || (!sideways && event->keyval != GDK_KEY_Up && event->keyval != GDK_KEY_Down))
        return FALSE;
    if (event->keyval == GDK_KEY_Up && focus->parent)
        choose(graph, focus->parent);
    else if (event->keyval == GDK_KEY_Down && focus->children->len)
        choose(graph, focus->children->pdata[0]);
    else if (sideways && focus->parent &&
             g_ptr_array_find(focus->parent->children, focus, &index) &&
             index + sideways < focus->parent->children->len)
        choose(graph, focus->parent->children->pdata[index + sideways]);
    return TRUE;
}

static gboolean on_tooltip(GtkWidget *widget G_GNUC_UNUSED, int x, int y, gboolean by_keyboard,
                           GtkTooltip *tooltip, FlameGraph *graph)
{
    const PgFlame *flame = by_keyboard ? graph->focus : flame_at(graph, x, y);
    g_autofree char *text = flame ? describe(graph, flame) : NULL;
    gtk_tooltip_set_text(tooltip, text);
    return text != NULL;
}

static const PgFlame *child_named(const PgFlame *flame, const char *name)
{
    for (guint i = 0; i < flame->children->len; i++)
        if (strcmp(((const PgFlame *)flame->children->pdata[i])->name, name) == 0)
            return flame->children->pdata[i];
    return NULL;
}

void flame_graph_set_tree(FlameGraph *graph, const PgFlame *root, const char *noun)
{
    graph->root = root;
    graph->noun = noun;
    const PgFlame *focus = graph->root;
    for (guint i = 0; focus && i < graph->path->len && child_named(focus, graph->path->pdata[i]);
         i++)
        focus = child_named(focus, graph->path->pdata[i]);
    set_focus(graph, focus);
}

/* Home and End move in time, as in every other drawing, so the scrolled window must pass them on.
 */
static gboolean on_scroll_key(GtkWidget *widget, GtkScrollType type)
{
    if (type == GTK_SCROLL_START || type == GTK_SCROLL_END)
        g_signal_stop_emission_by_name(widget, "scroll-child");
    return FALSE;
}

FlameGraph *flame_graph_new(const char *name, const FlameActions *actions)
{
    FlameGraph *graph = g_new0(FlameGraph, 1);
    *graph = (FlameGraph){.actions = *actions,
                          .widget = gtk_scrolled_window_new(NULL, NULL),
                          .drawing = drawing_area_new(name),
                          .path = g_ptr_array_new_with_free_func(g_free),
                          .search = g_strdup("")};
    gtk_container_add(GTK_CONTAINER(graph->widget), graph->drawing);
    g_signal_connect(graph->widget, "scroll-child", G_CALLBACK(on_scroll_key), NULL);
    gtk_widget_set_has_tooltip(graph->drawing, TRUE);
    g_object_connect(graph->drawing, "signal::draw", on_draw, graph, "signal::button-press-event",
                     on_button, graph, "signal::key-press-event", on_key, graph,
                     "signal::query-tooltip", on_tooltip, graph, NULL);
    return graph;
}

GtkWidget *flame_graph_widget(const FlameGraph *graph)
{
    return graph->widget;
}

void flame_graph_scroll_to_branches(const FlameGraph *graph)
{
    int rows = 1;
    for (const PgFlame *flame = graph->root; flame && flame->children->len; rows++) {
        flame = flame->children->pdata[0];
        if ((double)flame->weight < TRUNK_SHARE * (double)flame->parent->weight)
            break;
    }
    /* GTK has not laid the new tree out yet, and would keep the value within the old one. */
    int height;
    gtk_widget_get_size_request(graph->drawing, NULL, &height);
    GtkAdjustment *scroll = gtk_scrolled_window_get_vadjustment(GTK_SCROLLED_WINDOW(graph->widget));
    gtk_adjustment_set_upper(scroll, MAX(height, gtk_adjustment_get_page_size(scroll)));
    gtk_adjustment_set_value(
        scroll, rows > 2 * SHOWN_TRUNK_ROWS ? MARGIN + (rows - SHOWN_TRUNK_ROWS) * ROW_HEIGHT : 0);
}

void flame_graph_set_search(FlameGraph *graph, const char *text)
{
    g_free(graph->search);
    graph->search = g_strdup(text);
    gtk_widget_queue_draw(graph->drawing);
}
