#include "viewer/tabs/source_pane.h"

#include "viewer/data/text.h"
#include "viewer/dialogs.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

enum {
    OWN,
    TOTAL,
    NUMBER,
    TEXT
};

static const Column columns[] = {
    {"Faults", 92, COLUMN_NUMBER},
    {"With callees", 88, COLUMN_NUMBER},
    {"Line", 52, COLUMN_NUMBER},
    {"Source", 200, COLUMN_WIDE | COLUMN_CODE},
    {NULL, 0, 0},
};

struct SourcePane {
    Session *session;
    SideReplay *replay; /* It is NULL if `asker` is set. */
    ListingAsker asker;
    void *data;
    GtkWidget *pages; /* This stack shows either `front` or `widget`. */
    GtkWidget *front;
    GtkWidget *last_focus; /* This had the focus when the source was opened. */
    GtkWidget *widget;
    GtkWidget *title;
    GtkWidget *sums;
    GtkWidget *path;
    GtkWidget *choose;
    GtkWidget *problems;
    Table *table;

    char *function;
    char *file;
    int line;
    int choice;
    const Listing *listing; /* This is NULL until the choice has been answered. */
    gboolean has_scrolled;
};

static char *text_of(void *data, guint row, guint column)
{
    const Listing *listing = ((SourcePane *)data)->listing;
    const ListedLine *line = &g_array_index(listing->lines, ListedLine, row);
    uint64_t count = column == OWN ? line->own : line->total;
    if (column == TEXT)
        return g_strconcat(" ", line->text, NULL);
    if (column == NUMBER)
        return g_strdup_printf("%d", line->number);
    return count ? pg_value_text(listing_value(listing, count)) : NULL;
}

static double heat_of(void *data, guint row)
{
    const Listing *listing = ((SourcePane *)data)->listing;
    return (double)g_array_index(listing->lines, ListedLine, row).total /
           (double)MAX(listing->most_total, 1);
}

static char *describe_sums(const SourcePane *pane)
{
    const Listing *listing = pane->listing;
    PgValue callees = pg_if(listing->total != listing->own, pg_text(" with callees"));
    if (listing->amount)
        return pg_value_text(
            PG_PHRASE("{} {}{}", pg_size(listing->total), pg_text(listing->amount), callees));
    g_autofree char *range = text_range(pane->session);
    return pg_value_text(
        PG_PHRASE("{}{} over {}{}", pg_count_of(listing->total, text_page_in(pane->session)),
                  callees, pg_text(range),
                  pg_if(listing->progress < 1,
                        PG_PHRASE(" ({} read)", PG_VALUE(SHARE, .real = listing->progress)))));
}

/* Returns the row of the line that was asked for, if that has a count, and else the busiest. */
static guint first_row(const SourcePane *pane)
{
    const GArray *lines = pane->listing->lines;
    for (guint i = 0; i < lines->len; i++) {
        const ListedLine *line = &g_array_index(lines, ListedLine, i);
        if (line->number == pane->line && line->total)
            return i;
    }
    return pane->listing->busiest_index;
}

void source_pane_show(SourcePane *pane, const Listing *listing)
{
    pane->listing = listing = listing && listing->choice == pane->choice ? listing : NULL;
    table_set_count(pane->table, listing ? listing->lines->len : 0);
    label_take_text(pane->sums, listing ? describe_sums(pane) : g_strdup("Counting…"));
    label_take_text(pane->path, listing ? g_strdup(listing->path) : NULL);
    label_show_text(pane->problems, listing ? g_strdup(listing->problems) : NULL);
    gtk_widget_set_sensitive(pane->choose, listing && listing->path);
    if (!listing)
        return;
    g_autofree char *own = g_strdup(listing->amount
                                        ?: session_has_faults(pane->session) ? "Faults"
                                                                             : "First touches");
    *own = g_ascii_toupper(*own);
    gboolean has_callees = FALSE;
    for (guint i = 0; i < listing->lines->len; i++) {
        const ListedLine *line = &g_array_index(listing->lines, ListedLine, i);
        has_callees |= line->total != line->own;
    }
    table_set_title(pane->table, OWN, listing->own || !has_callees ? own : NULL);
    table_set_title(pane->table, TOTAL, has_callees ? columns[TOTAL].title : NULL);
    if (!pane->has_scrolled && listing->lines->len)
        table_go_to_row(pane->table, first_row(pane));
    pane->has_scrolled |= listing->lines->len > 0;
}

static void on_answer(void *pane, void *listing)
{
    source_pane_show(pane, listing);
}

static void ask(SourcePane *pane, const char *path)
{
    SESSION_LOCK(pane->session);
    pane->choice = listing_choice(pane->function, pane->file, path);
    pane->has_scrolled = FALSE;
    source_pane_show(pane, NULL);
    if (pane->asker)
        pane->asker(pane->data, pane->choice);
    else
        side_replay_choose(pane->replay, pane->choice);
}

void source_pane_open(SourcePane *pane, const char *function, const char *file, int line)
{
    g_free(pane->function);
    g_free(pane->file);
    pane->function = g_strdup(function);
    pane->file = g_strdup(file);
    pane->line = line;
    label_take_text(pane->title, g_strconcat(function, *file ? " in " : "", file, NULL));
    ask(pane, NULL);
    GtkWidget *focus = gtk_window_get_focus(GTK_WINDOW(gtk_widget_get_toplevel(pane->pages)));
    pane->last_focus = focus && gtk_widget_is_ancestor(focus, pane->front) ? focus : NULL;
    gtk_stack_set_visible_child(GTK_STACK(pane->pages), pane->widget);
    gtk_widget_child_focus(pane->widget, GTK_DIR_TAB_FORWARD);
}

void source_pane_close(SourcePane *pane)
{
    gtk_stack_set_visible_child(GTK_STACK(pane->pages), pane->front);
    if (pane->last_focus && gtk_widget_get_mapped(pane->last_focus))
        gtk_widget_grab_focus(pane->last_focus);
    pane->last_focus = NULL;
    if (pane->asker)
        pane->asker(pane->data, 0);
}

static void choose_file(SourcePane *pane)
{
    g_autofree char *path = dialog_choose_file(pane->widget, "Choose the source file");
    if (path)
        ask(pane, path);
}

static void on_shown_or_hidden(SourcePane *pane)
{
    gboolean is_shown = gtk_widget_get_mapped(pane->widget);
    side_replay_use(pane->replay, is_shown && pane->choice);
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, SourcePane *pane)
{
    if (event->keyval == GDK_KEY_Escape)
        source_pane_close(pane);
    return event->keyval == GDK_KEY_Escape;
}

SourcePane *source_pane_new(Session *session, GtkWidget *front, ListingAsker asker, void *data)
{
    SourcePane *pane = g_new0(SourcePane, 1);
    *pane = (SourcePane){.session = session,
                         .asker = asker,
                         .data = data,
                         .pages = g_object_new(GTK_TYPE_STACK, "homogeneous", FALSE, NULL),
                         .front = front,
                         .widget = column_new()};
    gtk_container_add(GTK_CONTAINER(pane->pages), front);
    gtk_container_add(GTK_CONTAINER(pane->pages), pane->widget);
    GtkWidget *bar = box_add(pane->widget, bar_new(), FALSE);
    box_add(bar,
            icon_button_new("go-previous-symbolic", "Back to the functions",
                            G_CALLBACK(source_pane_close), pane),
            FALSE);
    pane->title = box_add(bar, label_new(NULL, "heading"), TRUE);
    pane->sums = box_add(bar, label_new(NULL, "dim-label"), FALSE);
    pane->problems = box_add(pane->widget, widget_hidden(paragraph_new(NULL, "warnings")), FALSE);
    g_object_set(pane->problems, "selectable", TRUE, "can-focus", FALSE, NULL);
    pane->table = table_new(session, "Source lines", columns,
                            &(Rows){.text = text_of, .heat = heat_of, .data = pane});
    box_add(pane->widget, table_widget(pane->table), TRUE);
    bar = box_add(pane->widget, bar_new(), FALSE);
    pane->path = box_add(bar, label_new(NULL, "dim-label"), TRUE);
    gtk_label_set_ellipsize(GTK_LABEL(pane->path), PANGO_ELLIPSIZE_START);
    pane->choose =
        box_add(bar, text_button_new("Choose the file…", G_CALLBACK(choose_file), pane), FALSE);
    g_signal_connect(pane->widget, "key-press-event", G_CALLBACK(on_key), pane);
    if (asker)
        return pane;
    pane->replay = side_replay_new(session, &listing_analysis, on_answer, pane);
    g_object_connect(pane->widget, "swapped-signal-after::map", on_shown_or_hidden, pane,
                     "swapped-signal-after::unmap", on_shown_or_hidden, pane, NULL);
    return pane;
}

GtkWidget *source_pane_widget(const SourcePane *pane)
{
    return pane->pages;
}
