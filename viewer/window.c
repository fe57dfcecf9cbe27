#include "viewer/window.h"

#include <string.h>

#include "viewer/commands.h"
#include "viewer/dialogs.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

#define WIDTH 1280
#define HEIGHT 800
#define LEFT_WIDTH 312
#define RIGHT_WIDTH 272
#define EVENTS_HEIGHT 156
#define RUNS_HEIGHT 170

/* The panels that can lie around a tab. */
enum {
    PROCESSES = 1 << 0, /* These three are in the order of a window's `surroundings`. */
    FACTS = 1 << 1,
    MOMENT = 1 << 2,
    EVENTS = 1 << 3,
    USUAL = PROCESSES | FACTS | MOMENT,
};

static const struct {
    const char *name;
    const char *title;
    View (*make)(Session *session, Profile *profile);
    guint key; /* With Alt, this leads to the tab. */
    unsigned panels;
} tabs[WINDOW_TABS] = {
    {"overview", "Overview", overview_view_new, GDK_KEY_0, USUAL},
    {"memory", "Memory", memory_view_new, GDK_KEY_m, PROCESSES | MOMENT},
    {"virtual", "Virtual", virtual_view_new, GDK_KEY_1, USUAL | EVENTS},
    {"physical", "Physical", physical_view_new, GDK_KEY_2, USUAL | EVENTS},
    {"swap", "Swap", swap_view_new, GDK_KEY_3, USUAL | EVENTS},
    {"timeline", "Timeline", timeline_view_new, GDK_KEY_4, USUAL},
    {"code", "Code", code_view_new, GDK_KEY_5, USUAL},
    {"layout", "Layout", layout_view_new, GDK_KEY_6, USUAL},
    {"calls", "Calls", calls_view_new, GDK_KEY_7, USUAL},
    {"files", "Files", files_view_new, GDK_KEY_8, USUAL},
    {"compare", "Compare", compare_view_new, GDK_KEY_9, 0},
};

static const char style[] =
    ".pagein { font-size: 90%; }"
    ".pagein button, .pagein entry { min-height: 20px; padding-top: 2px; padding-bottom: 2px; }"
    ".pagein button.image-button { min-width: 18px; padding-left: 5px; padding-right: 5px; }"
    ".pagein treeview header button { min-height: 16px; padding: 1px 3px; font-weight: normal; }"
    ".pagein treeview header button { color: alpha(@theme_fg_color, 0.75); }"
    ".pagein stackswitcher button.text-button { min-width: 44px; padding: 2px 8px; }"
    ".pagein viewport { border: none; }"
    ".bar { padding: 4px 8px; }"
    ".bar.tall { min-height: 26px; }"
    ".top-bar { border-bottom: 1px solid alpha(currentColor, 0.2); }"
    ".transport { border-top: 1px solid alpha(currentColor, 0.2); }"
    ".pagein .dim-label { opacity: 0.72; }"
    ".heading { font-size: 100%; font-weight: bold; }"
    ".banner { font-size: 300%; font-weight: bold; }"
    ".section { margin-top: 20px; }"
    ".facts { margin: 2px 10px; }"
    ".legend { font-size: 92%; }"
    ".notice { font-size: 115%; background: @theme_base_color; }"
    ".notice.aside { font-size: 100%; padding: 0 10px; color: alpha(@theme_fg_color, 0.72); }"
    ".compact button.text-button { padding-left: 9px; padding-right: 9px; }"
    ".pagein notebook tab { min-height: 22px; }"
    ".tinted { background: mix(@theme_bg_color, @theme_selected_bg_color, 0.18); }"
    ".card { background: @theme_base_color; border: 1px solid alpha(currentColor, 0.18); }"
    ".card { border-radius: 5px; padding: 6px 10px 8px; }"
    ".card.chosen { border-color: @theme_selected_bg_color; }"
    ".card.chosen { background: mix(@theme_base_color, @theme_selected_bg_color, 0.1); }"
    ".findings { padding: 0 8px 2px; }"
    ".findings list { background: none; }"
    ".findings .card { margin-bottom: 6px; }"
    ".findings button { min-height: 16px; padding: 0 8px; }"
    ".figure { font-size: 115%; font-weight: bold; }"
    ".prose { font-size: 105%; }"
    ".badge { background: mix(@theme_fg_color, @theme_base_color, 0.3); color: @theme_base_color; }"
    ".badge { border-radius: 3px; padding: 0 5px; font-weight: bold; }"
    ".chosen .badge { background: @theme_selected_bg_color; color: @theme_selected_fg_color; }"
    ".advice { border-left: 3px solid @success_color; padding-left: 7px; margin-top: 2px; }"
    ".commands { font-family: monospace; padding-left: 10px; }"
    ".evidence { border-top: 1px solid alpha(currentColor, 0.15); padding-top: 5px; }"
    ".evidence { margin-top: 4px; }"
    ".trouble { background: #fbe3a3; color: #3d2c00; }"
    ".warnings { background: #fbe3a3; color: #3d2c00; padding: 5px 10px; }";

int window_find_tab(const char *name)
{
    for (int tab = 0; tab < WINDOW_TABS; tab++)
        if (strcmp(tabs[tab].name, name) == 0)
            return tab;
    return -1;
}

int window_find_tab_of_key(guint keyval)
{
    for (int tab = 0; tab < WINDOW_TABS; tab++)
        if (tabs[tab].key == keyval)
            return tab;
    return -1;
}

static int shown_tab(const Window *window)
{
    const char *name = gtk_stack_get_visible_child_name(GTK_STACK(window->tabs));
    return name ? window_find_tab(name) : 0;
}

const View *window_view(const Window *window)
{
    return &window->views[shown_tab(window)];
}

void window_show_tab(Window *window, int tab)
{
    gtk_stack_set_visible_child_name(GTK_STACK(window->tabs), tabs[tab].name);
}

static void focus_drawing(GtkWidget *widget, void *data)
{
    if (!gtk_widget_get_visible(widget) || !gtk_widget_get_child_visible(widget))
        return;
    if (GTK_IS_DRAWING_AREA(widget) && gtk_widget_get_can_focus(widget))
        gtk_widget_grab_focus(widget);
    else if (GTK_IS_CONTAINER(widget))
        gtk_container_foreach(GTK_CONTAINER(widget), focus_drawing, data);
}

/*
 * Gives the focus to the tab's drawing. GTK would choose the tab's entry, which takes every key for
 * itself. A hidden widget that kept the focus would take every key too.
 */
static void place_focus(const Window *window)
{
    if (g_strcmp0(gtk_stack_get_visible_child_name(GTK_STACK(window->pages)), "run") != 0)
        return;
    gtk_window_set_focus(GTK_WINDOW(window->widget), NULL);
    focus_drawing(window_view(window)->widget, NULL);
}

static void on_tab(Window *window)
{
    place_focus(window);
    unsigned panels = tabs[shown_tab(window)].panels;
    gtk_widget_set_visible(window->events, (panels & EVENTS) != 0);
    for (size_t i = 0; i < G_N_ELEMENTS(window->surroundings); i++)
        gtk_widget_set_visible(window->surroundings[i], panels >> i & 1);
}

static GtkWidget *split(GtkOrientation orientation, GtkWidget *first, GtkWidget *second,
                        gboolean first_grows)
{
    GtkWidget *paned = gtk_paned_new(orientation);
    gtk_paned_pack1(GTK_PANED(paned), first, first_grows, FALSE);
    gtk_paned_pack2(GTK_PANED(paned), second, !first_grows, FALSE);
    return paned;
}

static GtkWidget *sized(GtkWidget *widget, int width, int height)
{
    gtk_widget_set_size_request(widget, width, height);
    return widget;
}

static void go_home(Session *session)
{
    session_open(session, NULL);
}

static GtkWidget *make_top_bar(Window *window)
{
    Session *session = window->session;
    GtkWidget *bar = widget_with_class(bar_new(), "top-bar");
    box_add(bar, icon_button_new("go-home-symbolic", "Start page", G_CALLBACK(go_home), session),
            FALSE);
    box_add(bar, run_title_new(session), TRUE);
    GtkWidget *switcher = g_object_new(GTK_TYPE_STACK_SWITCHER, "stack", window->tabs, "valign",
                                       GTK_ALIGN_CENTER, NULL);
    gtk_box_set_center_widget(GTK_BOX(bar), switcher);
    gtk_box_pack_end(GTK_BOX(bar), commands_menu_new(window), FALSE, FALSE, 0);
    gtk_box_pack_end(GTK_BOX(bar), run_state_new(session), FALSE, FALSE, 4);
    return bar;
}

static GtkWidget *make_run_page(Window *window)
{
    Session *session = window->session;
    Profile *profile = profile_new(session);
    window->tabs = g_object_new(GTK_TYPE_STACK, "homogeneous", FALSE, NULL);
    for (int tab = 0; tab < WINDOW_TABS; tab++) {
        window->views[tab] = tabs[tab].make(session, profile);
        gtk_stack_add_titled(GTK_STACK(window->tabs), window->views[tab].widget, tabs[tab].name,
                             tabs[tab].title);
    }
    window->events = sized(event_list_new(session), -1, EVENTS_HEIGHT);
    GtkWidget *middle = split(GTK_ORIENTATION_VERTICAL, window->tabs, window->events, TRUE);
    GtkWidget *left = split(GTK_ORIENTATION_VERTICAL, sized(run_list_new(session), -1, RUNS_HEIGHT),
                            process_tree_new(session), FALSE);
    GtkWidget *right = column_new();
    box_add(right, run_panel_new(session), TRUE);
    box_add(right, page_panel_new(session), TRUE);

    GtkWidget *page = column_new();
    box_add(page, make_top_bar(window), FALSE);
    box_add(page, warning_bar_new(session), FALSE);
    GtkWidget *rest =
        split(GTK_ORIENTATION_HORIZONTAL, middle, sized(right, RIGHT_WIDTH, -1), TRUE);
    box_add(page, split(GTK_ORIENTATION_HORIZONTAL, sized(left, LEFT_WIDTH, -1), rest, FALSE),
            TRUE);
    box_add(page, part_bar_new(session), FALSE);
    GtkWidget *bottom = box_add(page, column_new(), FALSE);
    box_add(bottom, choice_bar_new(session), FALSE);
    box_add(bottom, transport_new(session), FALSE);
    window->surroundings[0] = left;
    window->surroundings[1] = right;
    window->surroundings[2] = bottom;
    return page;
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    Window *window = data;
    const Run *run = window->session->run;
    gboolean is_open = run && (run->head || run->state != RUN_FAILED);
    gtk_stack_set_visible_child_name(GTK_STACK(window->pages), is_open ? "run" : "start");
}

static gboolean on_close(void)
{
    gtk_main_quit();
    return TRUE;
}

static void on_drop(GtkWidget *widget G_GNUC_UNUSED, GdkDragContext *context G_GNUC_UNUSED,
                    int x G_GNUC_UNUSED, int y G_GNUC_UNUSED, GtkSelectionData *dropped,
                    guint info G_GNUC_UNUSED, guint time G_GNUC_UNUSED, Session *session)
{
    g_auto(GStrv) uris = gtk_selection_data_get_uris(dropped);
    g_autofree char *path = uris && *uris ? g_filename_from_uri(*uris, NULL, NULL) : NULL;
    if (path)
        session_open(session, path);
}

/* Legends hold the palette's colours in their text, so a new theme must have them made again. */
static void on_theme(Session *session)
{
    session_announce(session, CHANGE_RECENT);
}

Window *window_new(Session *session, int tab)
{
    g_autoptr(GtkCssProvider) css = gtk_css_provider_new();
    gtk_css_provider_load_from_data(css, style, -1, NULL);
    gtk_style_context_add_provider_for_screen(gdk_screen_get_default(), GTK_STYLE_PROVIDER(css),
                                              GTK_STYLE_PROVIDER_PRIORITY_APPLICATION);
    Window *window = g_new0(Window, 1);
    window->session = session;
    window->widget = g_object_new(GTK_TYPE_WINDOW, "default-width", WIDTH, "default-height", HEIGHT,
                                  "icon-name", "pagein", NULL);
    GtkWidget *content = widget_with_class(column_new(), "pagein");
    gtk_container_add(GTK_CONTAINER(window->widget), content);
    box_add(content, recording_bar_new(session), FALSE);
    window->pages =
        box_add(content, g_object_new(GTK_TYPE_STACK, "homogeneous", FALSE, NULL), TRUE);
    gtk_stack_add_named(GTK_STACK(window->pages), make_run_page(window), "run");
    gtk_stack_add_named(GTK_STACK(window->pages), start_page_new(session), "start");
    session_watch(session, CHANGE_SLOW, on_change, window);

    gtk_drag_dest_set(window->widget, GTK_DEST_DEFAULT_ALL, NULL, 0, GDK_ACTION_COPY);
    gtk_drag_dest_add_uri_targets(window->widget);
    g_object_connect(window->widget, "signal::delete-event", on_close, NULL,
                     "signal::key-press-event", commands_handle_key, window,
                     "signal::drag-data-received", on_drop, session,
                     "swapped-signal::style-updated", on_theme, session, NULL);
    g_signal_connect_swapped(window->tabs, "notify::visible-child", G_CALLBACK(on_tab), window);
    g_signal_connect_swapped(window->pages, "notify::visible-child", G_CALLBACK(place_focus),
                             window);
    gtk_widget_show_all(content);
    window_show_tab(window, tab);
    session_announce(session, CHANGE_ALL);
    gtk_widget_show(window->widget);
    on_tab(window);
    return window;
}
