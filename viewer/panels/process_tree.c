/*
 * The processes of the moment, as a tree in which each is tinted by how much it pages. Choosing
 * some of them sets the session's filter.
 */
#include <math.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

#define RATE_WINDOW_NS 1e9
#define FEW_ENDED 12   /* Up to this many ended processes are listed without being asked for. */
#define MAX_ENDED 1000 /* Only this many of the latest ended processes are listed. */
#define MAX_DEPTH 32

enum {
    NAME,
    PID,
    FIRST_FIGURE,
    SECOND_FIGURE,
    COLUMN_COUNT
};

typedef struct {
    Session *session;
    GtkTreeView *tree;
    GtkTreeStore *store; /* Its one column holds the address space. */
    GtkWidget *show_ended;
    GtkWidget *show_all;
    GtkWidget *period;
    gboolean ended_is_chosen; /* The user has set `show_ended`. */
    gboolean is_changing;
    uint64_t from_ns; /* Rates are means over the period from this to `until_ns`. */
    uint64_t until_ns;
    double top_activity;
} ProcessTree;

static double rate_of(const ProcessTree *tree, uint32_t space, Tally tally)
{
    const Ledger *ledger = tree->session->run->ledger;
    uint64_t count = ledger_sample(ledger, space, tree->until_ns).tallies[tally] -
                     ledger_sample(ledger, space, tree->from_ns).tallies[tally];
    return (double)count * 1e9 / (double)MAX(tree->until_ns - tree->from_ns, 1);
}

static double activity_of(const ProcessTree *tree, uint32_t space)
{
    return rate_of(tree, space, TALLY_PAGE_INS) + rate_of(tree, space, TALLY_SWAP_OUTS);
}

static uint32_t space_at(const ProcessTree *tree, GtkTreeIter *iter)
{
    guint space;
    gtk_tree_model_get(GTK_TREE_MODEL(tree->store), iter, 0, &space, -1);
    return space;
}

static const PgProcess *process_at(const ProcessTree *tree, GtkTreeIter *iter)
{
    const PgModel *model = session_model(tree->session);
    return model ? pg_model_process(model, space_at(tree, iter)) : NULL;
}

static char *text_of(const ProcessTree *tree, const PgProcess *process, int column)
{
    if (column == NAME)
        return pg_printable(pg_process_title(process));
    if (column == PID)
        return process->pid ? g_strdup_printf("%u", process->pid) : NULL;
    double figure = rate_of(tree, process->space, TALLY_PAGE_INS);
    if (column == FIRST_FIGURE && !session_has_faults(tree->session))
        figure = (double)process->totals[PG_KIND(TOUCH)];
    else if (column == SECOND_FIGURE && session_has_faults(tree->session))
        figure = rate_of(tree, process->space, TALLY_SWAP_INS) +
                 rate_of(tree, process->space, TALLY_SWAP_OUTS);
    return figure > 0 ? text_rounded(figure) : NULL;
}

static void fill_cell(GtkTreeViewColumn *column, GtkCellRenderer *cell,
                      GtkTreeModel *model G_GNUC_UNUSED, GtkTreeIter *iter, void *data)
{
    const ProcessTree *tree = data;
    SESSION_LOCK(tree->session);
    const PgProcess *process = process_at(tree, iter);
    int number = GPOINTER_TO_INT(g_object_get_data(G_OBJECT(column), "number"));
    g_autofree char *text = process ? text_of(tree, process, number) : NULL;
    double activity = process ? activity_of(tree, process->space) : 0;
    double heat = activity > 0 ? 0.06 + 0.44 * sqrt(MIN(activity / tree->top_activity, 1)) : 0;
    g_object_set(cell, "text", text, "cell-background-rgba", &(GdkRGBA){0.96, 0.5, 0.05, heat},
                 "style", process && process->ended ? PANGO_STYLE_ITALIC : PANGO_STYLE_NORMAL,
                 NULL);
}

static gboolean on_tooltip(GtkTreeView *view, int x, int y, gboolean by_keyboard,
                           GtkTooltip *tooltip, ProcessTree *tree)
{
    static const struct {
        const char *name;
        PgFacts needs;
    } rates[] = {{"Faults", PG_FACT(FAULTS)},
                 {"Major faults", PG_FACT(MAJOR_FAULTS)},
                 {"Swap-ins", PG_FACT(FRAMES)},
                 {"Swap-outs", PG_FACT(FRAMES)}};
    SESSION_LOCK(tree->session);
    GtkTreeIter iter;
    const PgProcess *process =
        gtk_tree_view_get_tooltip_context(view, &x, &y, by_keyboard, NULL, NULL, &iter)
            ? process_at(tree, &iter)
            : NULL;
    if (!process)
        return FALSE;
    g_autofree char *command = pg_printable_command((const char *const *)process->command);
    g_autofree char *shortened = g_utf8_substring(command, 0, MIN(g_utf8_strlen(command, -1), 400));
    g_autofree char *end = pg_process_describe_end(process);
    g_autofree char *cgroup = pg_printable(process->cgroup);
    g_autoptr(GString) text = g_string_new(shortened);
    g_string_append_printf(text, "\n%s%s%s", end, *cgroup ? ", in " : "", cgroup);
    for (Tally tally = 0; tally < G_N_ELEMENTS(rates); tally++) {
        if (!pg_run_holds(tree->session->run->head->header, rates[tally].needs))
            continue;
        g_autofree char *rate = text_rounded(rate_of(tree, process->space, tally));
        g_string_append_printf(text, "\n%s: %s a second", rates[tally].name, rate);
    }
    gtk_tooltip_set_text(tooltip, text->str);
    return TRUE;
}

/* To the user, the moment between a fork and an exec is not a process of its own. */
static gboolean is_transient(const PgProcess *process)
{
    return process->ended && process->ending == PAGEIN__ENDING__ENDING_EXEC &&
           process->origin == PAGEIN__ORIGIN__ORIGIN_FORK;
}

/* Returns a new set of the address spaces that get a row. */
static GHashTable *choose_rows(ProcessTree *tree, const PgModel *model)
{
    guint ended = 0;
    guint living = 0;
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        ended += process->ended && !is_transient(process);
        living += !process->ended;
    }
    GtkToggleButton *toggle = GTK_TOGGLE_BUTTON(tree->show_ended);
    if (!tree->ended_is_chosen)
        gtk_toggle_button_set_active(
            toggle, ended <= FEW_ENDED || living == 0 ||
                        (tree->session->following && tree->session->run->state == RUN_COMPLETE));
    guint room = gtk_toggle_button_get_active(toggle) ? MAX_ENDED : 0;

    GHashTable *rows = g_hash_table_new(NULL, NULL);
    const PgFilter *filter = tree->session->filter;
    tree->top_activity = 1;
    for (guint i = model->processes->len; i-- > 0;) {
        const PgProcess *process = model->processes->pdata[i];
        gboolean is_chosen = filter && pg_filter_takes_space(filter, process->space);
        if (process->ended && !is_chosen && (room == 0 || is_transient(process)))
            continue;
        room -= process->ended && room;
        g_hash_table_add(rows, GUINT_TO_POINTER(process->space));
        tree->top_activity = MAX(tree->top_activity, activity_of(tree, process->space));
    }
    return rows;
}

/* Returns the space of the process's nearest ancestor that has a row, or 0 if none has. */
static uint32_t parent_of(const PgModel *model, GHashTable *rows, uint32_t space)
{
    const PgProcess *process = pg_model_process(model, space);
    for (int depth = 0; process && depth < MAX_DEPTH; depth++) {
        if (g_hash_table_contains(rows, GUINT_TO_POINTER(process->parent_space)))
            return process->parent_space;
        process = pg_model_process(model, process->parent_space);
    }
    return 0;
}

/*
 * Removes a row, children first. When a row with siblings goes, GTK 3 leaks its record of the rows
 * under it.
 */
static gboolean remove_row(GtkTreeStore *store, GtkTreeIter *iter)
{
    for (GtkTreeIter child; gtk_tree_model_iter_children(GTK_TREE_MODEL(store), &child, iter);)
        remove_row(store, &child);
    return gtk_tree_store_remove(store, iter);
}

/* Removes the rows under `parent` that no longer belong there, and adds the others to `kept`. */
static void prune(ProcessTree *tree, GtkTreeIter *parent, GHashTable *rows, GHashTable *kept)
{
    GtkTreeModel *store = GTK_TREE_MODEL(tree->store);
    const PgModel *model = session_model(tree->session);
    GtkTreeIter iter;
    for (gboolean more = gtk_tree_model_iter_children(store, &iter, parent); more;) {
        uint32_t space = space_at(tree, &iter);
        if (!g_hash_table_contains(rows, GUINT_TO_POINTER(space)) ||
            parent_of(model, rows, space) != (parent ? space_at(tree, parent) : 0)) {
            more = remove_row(tree->store, &iter);
            continue;
        }
        g_hash_table_insert(kept, GUINT_TO_POINTER(space), g_memdup2(&iter, sizeof iter));
        prune(tree, &iter, rows, kept);
        more = gtk_tree_model_iter_next(store, &iter);
    }
}

static void update_rows(ProcessTree *tree, const PgModel *model)
{
    g_autoptr(GHashTable) rows = choose_rows(tree, model);
    g_autoptr(GHashTable) iters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    prune(tree, NULL, rows, iters);
    GtkTreeSelection *selection = gtk_tree_view_get_selection(tree->tree);
    const PgFilter *filter = tree->session->filter;
    for (guint i = 0; i < model->processes->len; i++) {
        uint32_t space = ((const PgProcess *)model->processes->pdata[i])->space;
        if (!g_hash_table_contains(rows, GUINT_TO_POINTER(space)) ||
            g_hash_table_contains(iters, GUINT_TO_POINTER(space)))
            continue;
        GtkTreeIter *parent =
            g_hash_table_lookup(iters, GUINT_TO_POINTER(parent_of(model, rows, space)));
        GtkTreeIter *iter = g_new(GtkTreeIter, 1);
        gtk_tree_store_insert_with_values(tree->store, iter, parent, -1, 0, space, -1);
        g_hash_table_insert(iters, GUINT_TO_POINTER(space), iter);
        if (parent && gtk_tree_model_iter_n_children(GTK_TREE_MODEL(tree->store), parent) == 1) {
            g_autoptr(GtkTreePath) path =
                gtk_tree_model_get_path(GTK_TREE_MODEL(tree->store), parent);
            gtk_tree_view_expand_row(tree->tree, path, FALSE);
        }
        if (filter && pg_filter_takes_space(filter, space))
            gtk_tree_selection_select_iter(selection, iter);
    }
    if (!filter)
        gtk_tree_selection_unselect_all(selection);
}

static void choose_period(ProcessTree *tree)
{
    const Session *session = tree->session;
    const Run *run = session->run;
    char *words = NULL;
    if (session->until_ns && playhead_time_ns(session) == session->until_ns) {
        tree->from_ns = session->from_ns;
        tree->until_ns = session->until_ns;
        words = g_strdup("Rates over the chosen range");
    } else if (session->following && run->state == RUN_COMPLETE) {
        tree->from_ns = MAX(run->start_ns, 1) - 1;
        tree->until_ns = playhead_end_ns(session);
        words = g_strconcat("Rates over ", text_whole(session), NULL);
    } else {
        Fade fade = playhead_fade(session);
        double span_ns = (double)(playhead_end_ns(session) - run->start_ns);
        double window_ns = session->following ? RATE_WINDOW_NS : span_ns / 20;
        /* The ledger's slices grow with the run, and a period needs two of them. */
        window_ns = MAX(MIN(window_ns, RATE_WINDOW_NS), MAX(span_ns / 1000, 1));
        tree->until_ns =
            fade.length_ns > 0 ? run->origin_ns + (uint64_t)fade.now_ns : playhead_time_ns(session);
        tree->from_ns = tree->until_ns - MIN((uint64_t)window_ns, tree->until_ns);
        g_autofree char *length = pg_format_time(window_ns);
        words = g_strdup_printf("Rates over the last %s", length);
    }
    label_take_text(tree->period, words);
}

static void on_change(void *data, Change changes)
{
    ProcessTree *tree = data;
    const PgModel *model = session_model(tree->session);
    tree->is_changing = TRUE;
    if (changes & CHANGE_RUN) {
        gtk_tree_store_clear(tree->store);
        tree->ended_is_chosen = FALSE;
        label_take_text(tree->period, NULL);
    }
    if (model) {
        choose_period(tree);
        update_rows(tree, model);
        gboolean faults = session_has_faults(tree->session);
        g_object_set(gtk_tree_view_get_column(tree->tree, FIRST_FIGURE), "title",
                     faults ? "Faults/s" : "Pages", NULL);
        g_object_set(gtk_tree_view_get_column(tree->tree, SECOND_FIGURE), "title",
                     faults ? "Swap/s" : "New/s", NULL);
    }
    tree->is_changing = FALSE;
    gtk_widget_set_sensitive(tree->show_all, tree->session->filter != NULL);
    gtk_widget_queue_draw(GTK_WIDGET(tree->tree));
}

static void collect_space(GtkTreeModel *model, GtkTreePath *path G_GNUC_UNUSED, GtkTreeIter *iter,
                          void *spaces)
{
    guint space;
    gtk_tree_model_get(model, iter, 0, &space, -1);
    g_array_append_val(spaces, space);
}

static void on_selection(GtkTreeSelection *selection, ProcessTree *tree)
{
    if (tree->is_changing)
        return;
    g_autoptr(GArray) spaces = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    gtk_tree_selection_selected_foreach(selection, collect_space, spaces);
    session_set_filter(tree->session,
                       pg_filter_of_spaces((const uint32_t *)spaces->data, spaces->len));
}

static void on_show_ended(ProcessTree *tree)
{
    SESSION_LOCK(tree->session);
    if (tree->is_changing)
        return;
    tree->ended_is_chosen = TRUE;
    on_change(tree, CHANGE_SLOW);
}

static void show_all(Session *session)
{
    session_set_filter(session, NULL);
}

static void add_columns(ProcessTree *tree)
{
    static const char *const titles[COLUMN_COUNT] = {"Name", "PID", "Pages", "New/s"};
    static const int widths[COLUMN_COUNT] = {90, 52, 62, 58};
    for (int number = 0; number < COLUMN_COUNT; number++) {
        double alignment = number == NAME ? 0 : 1;
        GtkTreeViewColumn *column =
            g_object_new(GTK_TYPE_TREE_VIEW_COLUMN, "title", titles[number], "sizing",
                         GTK_TREE_VIEW_COLUMN_FIXED, "fixed-width", widths[number], "expand",
                         number == NAME, "alignment", alignment, NULL);
        GtkCellRenderer *cell = g_object_new(GTK_TYPE_CELL_RENDERER_TEXT, "xalign", alignment,
                                             "ypad", 1, "ellipsize", PANGO_ELLIPSIZE_END, NULL);
        g_object_set_data(G_OBJECT(column), "number", GINT_TO_POINTER(number));
        gtk_tree_view_column_pack_start(column, cell, TRUE);
        gtk_tree_view_column_set_cell_data_func(column, cell, fill_cell, tree, NULL);
        gtk_tree_view_append_column(tree->tree, column);
    }
    gtk_tree_view_set_fixed_height_mode(tree->tree, TRUE);
}

GtkWidget *process_tree_new(Session *session)
{
    ProcessTree *tree = g_new0(ProcessTree, 1);
    tree->session = session;
    tree->store = gtk_tree_store_new(1, G_TYPE_UINT);
    tree->tree =
        g_object_new(GTK_TYPE_TREE_VIEW, "model", tree->store, "enable-search", FALSE,
                     "has-tooltip", TRUE, "show-expanders", FALSE, "level-indentation", 9, NULL);
    add_columns(tree);
    widget_set_name(GTK_WIDGET(tree->tree), "Processes");
    GtkTreeSelection *selection = gtk_tree_view_get_selection(tree->tree);
    gtk_tree_selection_set_mode(selection, GTK_SELECTION_MULTIPLE);
    g_signal_connect(selection, "changed", G_CALLBACK(on_selection), tree);
    g_signal_connect(tree->tree, "query-tooltip", G_CALLBACK(on_tooltip), tree);

    GtkWidget *widget = column_new();
    GtkWidget *bar = box_add(widget, bar_new(), FALSE);
    box_add(bar, label_new("Processes", "heading"), TRUE);
    tree->show_ended = box_add(bar, gtk_check_button_new_with_label("Ended"), FALSE);
    g_signal_connect_swapped(tree->show_ended, "toggled", G_CALLBACK(on_show_ended), tree);
    tree->show_all = box_add(bar, gtk_button_new_with_label("All"), FALSE);
    gtk_widget_set_tooltip_text(tree->show_all, "Show every process again");
    g_signal_connect_swapped(tree->show_all, "clicked", G_CALLBACK(show_all), session);
    GtkWidget *scroller = box_add(widget, gtk_scrolled_window_new(NULL, NULL), TRUE);
    gtk_container_add(GTK_CONTAINER(scroller), GTK_WIDGET(tree->tree));
    tree->period = box_add(box_add(widget, bar_new(), FALSE), label_new(NULL, "dim-label"), TRUE);
    session_watch(session, CHANGE_SLOW | CHANGE_FILTER | CHANGE_RANGE, on_change, tree);
    return widget;
}
