#include "viewer/commands.h"

#include "viewer/data/comparison.h"
#include "viewer/data/page.h"
#include "viewer/data/parts.h"
#include "viewer/data/playhead.h"
#include "viewer/dialogs.h"
#include "viewer/widgets/widgets.h"

typedef enum {
    OPEN,
    COMPARE,
    HOME,
    SAVE,
    COPY,
    FIND,
    CLEAR,
    THEME,
    SHORTCUTS,
    QUIT,
    PLAY,
    STEP_BACK,
    STEP_ON,
    TO_START,
    TO_END,
    ELSEWHERE, /* The key is only listed here, and a widget handles it. */
} Action;

typedef struct {
    const char *group; /* This names the group that the command begins, or is NULL. */
    const char *keys;
    const char *title;
    Action action;
    gboolean in_menu;
} Command;

static const Command commands[] = {
    {"Window", "<Control>o", "Open a recording…", OPEN, TRUE},
    {NULL, "<Control><Shift>o", "Compare with a recording…", COMPARE, TRUE},
    {NULL, "<Control>w", "Start page", HOME, TRUE},
    {NULL, "<Control>s", "Save as PNG…", SAVE, TRUE},
    {NULL, "<Control>c", "Copy the page’s properties", COPY, TRUE},
    {NULL, "<Control>f", "Search, or go to a page", FIND, FALSE},
    {NULL, "Escape", "Clear page, range, processes", CLEAR, FALSE},
    {NULL, "<Control>d", "Dark or light theme", THEME, TRUE},
    {NULL, "F1", "Keyboard shortcuts", SHORTCUTS, TRUE},
    {NULL, "<Control>q", "Quit", QUIT, TRUE},
    {"Time", "space", "Pause or play", PLAY, FALSE},
    {NULL, "comma", "Previous event", STEP_BACK, FALSE},
    {NULL, "period", "Next event", STEP_ON, FALSE},
    {NULL, "Home", "To the start", TO_START, FALSE},
    {NULL, "End", "To the newest moment", TO_END, FALSE},
    {NULL, "<Alt>g", "Go to a time, in a long run", ELSEWHERE, FALSE},
    {NULL, "Left Right", "Scrub, in a timeline", ELSEWHERE, FALSE},
    {"Views", "<Alt>0...9", "Go to a tab", ELSEWHERE, FALSE},
    {NULL, "<Alt>m", "Go to the Memory tab", ELSEWHERE, FALSE},
    {NULL, "p", "Back to the peak, in the Memory tab", ELSEWHERE, FALSE},
    {NULL, "plus minus", "Zoom in or out", ELSEWHERE, FALSE},
    {NULL, "0", "Show the whole", ELSEWHERE, FALSE},
    {NULL, "Left Right", "Next page or function", ELSEWHERE, FALSE},
    {NULL, "Up Down", "Next row or finding", ELSEWHERE, FALSE},
    {NULL, "Return", "Go to an event, or open a function’s source", ELSEWHERE, FALSE},
};

static void show_shortcuts(const Window *window)
{
    GtkWidget *section =
        g_object_new(GTK_TYPE_SHORTCUTS_SECTION, "max-height", 15, "visible", TRUE, NULL);
    GtkWidget *groups[G_N_ELEMENTS(commands)];
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (commands[i].group)
            groups[count++] = g_object_new(GTK_TYPE_SHORTCUTS_GROUP, "title", commands[i].group,
                                           "visible", TRUE, NULL);
        gtk_container_add(GTK_CONTAINER(groups[count - 1]),
                          g_object_new(GTK_TYPE_SHORTCUTS_SHORTCUT, "accelerator", commands[i].keys,
                                       "title", commands[i].title, "visible", TRUE, NULL));
    }
    for (size_t i = 0; i < count; i++)
        gtk_container_add(GTK_CONTAINER(section), groups[i]);
    GtkWidget *shortcuts = g_object_new(GTK_TYPE_SHORTCUTS_WINDOW, "transient-for", window->widget,
                                        "modal", TRUE, NULL);
    gtk_container_add(GTK_CONTAINER(shortcuts), section);
    gtk_widget_show_all(shortcuts);
}

static void copy_page(const Window *window)
{
    SESSION_LOCK(window->session);
    if (!window->session->page.kind)
        return;
    g_auto(Facts) facts = place_facts(window->session, window->session->page);
    g_autofree char *text = facts_describe(&facts);
    gtk_clipboard_set_text(gtk_widget_get_clipboard(window->widget, GDK_SELECTION_CLIPBOARD), text,
                           -1);
}

static void clear_one(Session *session)
{
    if (session->page.kind)
        session_select(session, (Place){0});
    else if (session->until_ns)
        session_set_range(session, 0, 0);
    else
        session_set_filter(session, NULL);
}

static void switch_theme(const Window *window)
{
    g_object_set(gtk_settings_get_default(), "gtk-application-prefer-dark-theme",
                 !palette_of(window->widget)->is_dark, NULL);
}

static void compare(Window *window)
{
    g_autofree char *path =
        window->session->run ? dialog_choose_recording(window->widget, "Compare with a later run")
                             : NULL;
    if (!path)
        return;
    comparison_open(window->session, path);
    window_show_tab(window, window_find_tab("compare"));
}

static void perform(Window *window, Action action)
{
    Session *session = window->session;
    switch (action) {
    case OPEN:
        dialog_open_file(window->widget, session);
        break;
    case COMPARE:
        compare(window);
        break;
    case HOME:
        session_open(session, NULL);
        break;
    case SAVE:
        dialog_save_picture(window->widget);
        break;
    case COPY:
        copy_page(window);
        break;
    case FIND:
        if (window_view(window)->search)
            gtk_widget_grab_focus(window_view(window)->search);
        break;
    case CLEAR:
        clear_one(session);
        break;
    case THEME:
        switch_theme(window);
        break;
    case SHORTCUTS:
        show_shortcuts(window);
        break;
    case QUIT:
        gtk_main_quit();
        break;
    case PLAY:
        playhead_toggle(session);
        break;
    case STEP_BACK:
    case STEP_ON:
        playhead_step(session, action == STEP_ON ? 1 : -1);
        break;
    case TO_START:
        parts_go_to_start(session);
        break;
    case TO_END:
        playhead_follow(session);
        break;
    case ELSEWHERE:
        break;
    }
}

gboolean commands_handle_key(GtkWidget *widget, GdkEventKey *event, Window *window)
{
    if (gtk_window_propagate_key_event(GTK_WINDOW(widget), event))
        return TRUE;
    GdkModifierType held = event->state & (GDK_CONTROL_MASK | GDK_MOD1_MASK);
    int tab = window_find_tab_of_key(gdk_keyval_to_lower(event->keyval));
    if (held == GDK_MOD1_MASK && tab >= 0) {
        window_show_tab(window, tab);
        return TRUE;
    }
    /* Some keyboards need Shift for a key such as the period, so it counts only with Control. */
    held |= held & GDK_CONTROL_MASK ? event->state & GDK_SHIFT_MASK : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        guint key = 0;
        GdkModifierType modifiers = 0;
        if (commands[i].action != ELSEWHERE)
            gtk_accelerator_parse(commands[i].keys, &key, &modifiers);
        if (key && key == gdk_keyval_to_lower(event->keyval) && modifiers == held) {
            perform(window, commands[i].action);
            return TRUE;
        }
    }
    return FALSE;
}

static void on_menu_item(GtkWidget *item, Window *window)
{
    perform(window, ((const Command *)g_object_get_data(G_OBJECT(item), "command"))->action);
}

GtkWidget *commands_menu_new(Window *window)
{
    GtkWidget *menu = gtk_menu_new();
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (!commands[i].in_menu)
            continue;
        GtkWidget *item = gtk_menu_item_new_with_label(commands[i].title);
        guint key;
        GdkModifierType modifiers;
        gtk_accelerator_parse(commands[i].keys, &key, &modifiers);
        gtk_accel_label_set_accel(GTK_ACCEL_LABEL(gtk_bin_get_child(GTK_BIN(item))), key,
                                  modifiers);
        g_object_set_data(G_OBJECT(item), "command", (void *)&commands[i]);
        g_signal_connect(item, "activate", G_CALLBACK(on_menu_item), window);
        gtk_container_add(GTK_CONTAINER(menu), item);
    }
    gtk_widget_show_all(menu);
    gtk_widget_set_halign(menu, GTK_ALIGN_END);
    GtkWidget *button = g_object_new(
        GTK_TYPE_MENU_BUTTON, "popup", menu, "valign", GTK_ALIGN_CENTER, "focus-on-click", FALSE,
        "image", gtk_image_new_from_icon_name("open-menu-symbolic", GTK_ICON_SIZE_MENU), NULL);
    widget_set_name(button, "Menu");
    return button;
}
