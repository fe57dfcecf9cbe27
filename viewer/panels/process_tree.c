/*
 * The processes, with those that matter most at the top, and each tinted by how much it pages.
 * Sorted by pid, they form a tree. Choosing some of them sets the session's filter.
 */
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "lib/report/value.h"
#include "viewer/data/process_rows.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

#define MAX_DEPTH 32

/* A column is shown if the run holds its figure, and the columns before it leave room for it. */
static const struct {
    const char *of_faults;
    const char *of_touches;
    int width;
} columns[FIGURE_COUNT] = {
    [FIGURE_NAME] = {"Name", "Name", 66},
    [FIGURE_PID] = {"PID", "PID", 44},
    [FIGURE_WAITED_NS] = {"Waited", "Waited", 60},
    [FIGURE_PAGE_INS] = {"Faults", "Pages", 56},
    [FIGURE_READ_PAGES] = {"Read", "Read", 68},
    [FIGURE_PAGE_IN_RATE] = {"Faults/s", "New/s", 66},
    [FIGURE_SWAP_RATE] = {"Swap/s", "Swap/s", 62},
};

typedef struct {
    Session *session;
    GtkTreeView *tree;
    GtkTreeStore *store; /* Its one column holds the address space. */
    GtkWidget *scroller;
    GtkWidget *show_ended;
    GtkWidget *show_all;
    GtkWidget *folded;
    GtkWidget *period;
    gboolean is_changing;
    int width; /* The columns were chosen for this width. */

    Folding folding;
    Figure order;
    gboolean is_reversed;
    ProcessRows list;
    GHashTable *rows; /* These are the ProcessRows of `list`, by space. */
    double top_activity;
} ProcessTree;

static double activity_of(const ProcessRow *row)
{
    return row->figures[FIGURE_PAGE_IN_RATE] + row->figures[FIGURE_SWAP_RATE];
}

static uint32_t space_at(const ProcessTree *tree, GtkTreeIter *iter)
{
    guint space;
    gtk_tree_model_get(GTK_TREE_MODEL(tree->store), iter, 0, &space, -1);
    return space;
}

static const ProcessRow *row_at(const ProcessTree *tree, GtkTreeIter *iter)
{
    return g_hash_table_lookup(tree->rows, GUINT_TO_POINTER(space_at(tree, iter)));
}

static Figure figure_of(GtkTreeViewColumn *column)
{
    return GPOINTER_TO_INT(g_object_get_data(G_OBJECT(column), "figure"));
}

static char *text_of(const ProcessTree *tree, const ProcessRow *row, Figure figure)
{
    double number = MIN(row->figures[figure], 1e19);
    if (figure == FIGURE_NAME)
        return pg_printable(pg_process_title(row->process));
    if (number <= 0)
        return NULL;
    if (figure == FIGURE_PID)
        return g_strdup_printf("%u", row->process->pid);
    if (figure == FIGURE_READ_PAGES)
        return pg_format_size((uint64_t)number << tree->session->run->head->page_shift);
    return figure == FIGURE_WAITED_NS ? pg_format_time((uint64_t)number) : text_rounded(number);
}

static void fill_cell(GtkTreeViewColumn *column, GtkCellRenderer *cell,
                      GtkTreeModel *model G_GNUC_UNUSED, GtkTreeIter *iter, void *data)
{
    const ProcessTree *tree = data;
    SESSION_LOCK(tree->session);
    const ProcessRow *row = session_model(tree->session) ? row_at(tree, iter) : NULL;
    g_autofree char *text = row ? text_of(tree, row, figure_of(column)) : NULL;
    g_object_set(cell, "text", text, "style",
                 row && !row->is_alive ? PANGO_STYLE_ITALIC : PANGO_STYLE_NORMAL, NULL);
    cell_set_heat(cell, row ? activity_of(row) / tree->top_activity : 0);
}

static gboolean on_tooltip(GtkTreeView *view, int x, int y, gboolean by_keyboard,
                           GtkTooltip *tooltip, ProcessTree *tree)
{
    static const struct {
        const char *name;
        PgFacts needs;
    } rates[] = {{"Faults", PG_FACT(FAULTS)},
                 {"Major faults", PG_FACT(MAJOR_FAULTS)},
                 {"Swap-ins", PG_FACT(SWAPPING)},
                 {"Swap-outs", PG_FACT(SWAPPING)}};
    SESSION_LOCK(tree->session);
    GtkTreeIter iter;
    const ProcessRow *row =
        gtk_tree_view_get_tooltip_context(view, &x, &y, by_keyboard, NULL, NULL, &iter)
            ? row_at(tree, &iter)
            : NULL;
    if (!row)
        return FALSE;
    const PgProcess *process = row->process;
    g_autofree char *command = pg_printable_command((const char *const *)process->command);
    g_autofree char *shortened = g_utf8_substring(command, 0, MIN(g_utf8_strlen(command, -1), 400));
    g_autofree char *end = pg_process_describe_end(process);
    g_autofree char *cgroup = pg_printable(process->cgroup);
    g_autoptr(GString) text = g_string_new(shortened);
    g_string_append_printf(text, "\n%s%s%s", end, *cgroup ? ", in " : "", cgroup);
    for (Tally tally = 0; tally < G_N_ELEMENTS(rates); tally++) {
        if (!pg_run_holds(tree->session->run->head->header, rates[tally].needs))
            continue;
        g_autofree char *rate =
            text_rounded(process_rows_rate(&tree->list, tree->session, process->space, tally));
        g_string_append_printf(text, "\n%s: %s a second over %s", rates[tally].name, rate,
                               tree->list.rates_period);
    }
    gtk_tooltip_set_text(tooltip, text->str);
    return TRUE;
}

/*
 * Returns the space under whose row a process stands, or 0 if it stands at the top. In a tree that
 * is its nearest ancestor with a row.
 */
static uint32_t parent_of(const ProcessTree *tree, const PgProcess *process)
{
    for (int depth = 0; tree->order == FIGURE_PID && process && depth < MAX_DEPTH; depth++) {
        if (g_hash_table_contains(tree->rows, GUINT_TO_POINTER(process->parent_space)))
            return process->parent_space;
        process = pg_model_process(tree->session->run->head, process->parent_space);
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
static void prune(ProcessTree *tree, GtkTreeIter *parent, GHashTable *kept)
{
    GtkTreeModel *store = GTK_TREE_MODEL(tree->store);
    GtkTreeIter iter;
    for (gboolean more = gtk_tree_model_iter_children(store, &iter, parent); more;) {
        const ProcessRow *row = row_at(tree, &iter);
        if (!row || parent_of(tree, row->process) != (parent ? space_at(tree, parent) : 0)) {
            more = remove_row(tree->store, &iter);
            continue;
        }
        g_hash_table_insert(kept, GUINT_TO_POINTER(row->process->space),
                            g_memdup2(&iter, sizeof iter));
        prune(tree, &iter, kept);
        more = gtk_tree_model_iter_next(store, &iter);
    }
}

/*
 * Adds the rows that `iters` lacks. They come in the order of their start, so parents come first.
 */
static void add_rows(ProcessTree *tree, GHashTable *iters)
{
    GtkTreeModel *store = GTK_TREE_MODEL(tree->store);
    const GPtrArray *processes = tree->session->run->head->processes;
    for (guint i = 0; i < processes->len; i++) {
        const PgProcess *process = processes->pdata[i];
        void *space = GUINT_TO_POINTER(process->space);
        if (!g_hash_table_contains(tree->rows, space) || g_hash_table_contains(iters, space))
            continue;
        GtkTreeIter *parent =
            g_hash_table_lookup(iters, GUINT_TO_POINTER(parent_of(tree, process)));
        GtkTreeIter *iter = g_new(GtkTreeIter, 1);
        gtk_tree_store_insert_with_values(tree->store, iter, parent, -1, 0, process->space, -1);
        g_hash_table_insert(iters, space, iter);
        if (parent && gtk_tree_model_iter_n_children(store, parent) == 1) {
            g_autoptr(GtkTreePath) path = gtk_tree_model_get_path(store, parent);
            gtk_tree_view_expand_row(tree->tree, path, FALSE);
        }
    }
}

static int compare_places(const void *left, const void *right, void *rows)
{
    const ProcessRow *a = g_ptr_array_index((GPtrArray *)rows, *(const int *)left);
    const ProcessRow *b = g_ptr_array_index((GPtrArray *)rows, *(const int *)right);
    return (a > b) - (a < b);
}

/* Puts the rows under `parent` into the order of the list, and marks those that are chosen. */
static void arrange(ProcessTree *tree, GtkTreeIter *parent)
{
    GtkTreeModel *store = GTK_TREE_MODEL(tree->store);
    GtkTreeSelection *selection = gtk_tree_view_get_selection(tree->tree);
    const PgFilter *filter = tree->session->filter;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(int));
    gboolean is_in_order = TRUE;
    GtkTreeIter iter;
    for (gboolean more = gtk_tree_model_iter_children(store, &iter, parent); more;
         more = gtk_tree_model_iter_next(store, &iter)) {
        const ProcessRow *row = row_at(tree, &iter);
        is_in_order &= !rows->len || (const ProcessRow *)rows->pdata[rows->len - 1] < row;
        g_array_append_val(places, rows->len);
        g_ptr_array_add(rows, (void *)row);
        if (filter && pg_filter_takes_space(filter, row->process->space))
            gtk_tree_selection_select_iter(selection, &iter);
        else if (filter)
            gtk_tree_selection_unselect_iter(selection, &iter);
        if (gtk_tree_model_iter_has_child(store, &iter))
            arrange(tree, &iter);
    }
    if (is_in_order)
        return;
    g_array_sort_with_data(places, compare_places, rows);
    gtk_tree_store_reorder(tree->store, parent, (int *)places->data);
}

static void update_rows(ProcessTree *tree)
{
    tree->list = process_rows_list(tree->session, tree->order, tree->is_reversed, tree->folding);
    tree->top_activity = 1;
    for (guint i = 0; i < tree->list.rows->len; i++) {
        ProcessRow *row = &g_array_index(tree->list.rows, ProcessRow, i);
        g_hash_table_insert(tree->rows, GUINT_TO_POINTER(row->process->space), row);
        tree->top_activity = MAX(tree->top_activity, activity_of(row));
    }
    /* GTK keeps the top row in view when the order changes, but the new top is what matters. */
    GtkAdjustment *scroll = gtk_scrollable_get_vadjustment(GTK_SCROLLABLE(tree->tree));
    double top = gtk_adjustment_get_value(scroll);
    g_autoptr(GHashTable) iters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    prune(tree, NULL, iters);
    add_rows(tree, iters);
    arrange(tree, NULL);
    gtk_adjustment_set_value(scroll, top);
    if (!tree->session->filter)
        gtk_tree_selection_unselect_all(gtk_tree_view_get_selection(tree->tree));
}

/* Returns whether a column of rates is shown. */
static gboolean update_columns(ProcessTree *tree)
{
    double most_pid = 0;
    for (guint i = 0; i < tree->list.rows->len; i++)
        most_pid = MAX(most_pid, g_array_index(tree->list.rows, ProcessRow, i).figures[FIGURE_PID]);
    gboolean shows_rates = FALSE;
    int room = tree->width;
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++) {
        GtkTreeViewColumn *column = gtk_tree_view_get_column(tree->tree, (int)figure);
        gboolean is_known = process_rows_know(tree->session, figure);
        int width = columns[figure].width;
        if (figure == FIGURE_PID && most_pid >= 1e4)
            width += most_pid >= 1e6 ? 18 : 12;
        room -= is_known ? width : 0;
        gboolean is_shown = is_known && (room >= 0 || figure <= FIGURE_PID);
        shows_rates |= is_shown && figure >= FIGURE_PAGE_IN_RATE;
        gboolean rises = (figure <= FIGURE_PID) != tree->is_reversed;
        g_autofree char *title =
            g_strconcat(session_has_faults(tree->session) ? columns[figure].of_faults
                                                          : columns[figure].of_touches,
                        figure != tree->order ? ""
                        : rises               ? " ▴"
                                              : " ▾",
                        NULL);
        if (g_strcmp0(title, gtk_tree_view_column_get_title(column)) != 0)
            gtk_tree_view_column_set_title(column, title);
        if (width != gtk_tree_view_column_get_fixed_width(column))
            gtk_tree_view_column_set_fixed_width(column, width);
        gtk_tree_view_column_set_visible(column, is_shown);
    }
    gtk_tree_view_set_level_indentation(tree->tree, tree->order == FIGURE_PID ? 9 : 0);
    return shows_rates;
}

static void describe(const ProcessTree *tree, gboolean shows_rates)
{
    const Session *session = tree->session;
    const ProcessRows *list = &tree->list;
    gtk_toggle_button_set_active(GTK_TOGGLE_BUTTON(tree->show_ended),
                                 !process_rows_are_folded(list, tree->folding));
    label_show_text(tree->folded,
                    pg_value_text(pg_if(list->folded_count,
                                        PG_PHRASE("Folded away: {} not running, with little paging",
                                                  pg_count(list->folded_count)))));
    const char *sums = session->until_ns ? "the chosen range" : text_whole(session);
    label_take_text(tree->period,
                    shows_rates && strcmp(sums, list->rates_period) != 0
                        ? g_strdup_printf("Sums over %s, rates over %s", sums, list->rates_period)
                        : g_strconcat("Figures over ", sums, NULL));
}

static void on_change(void *data, Change changes)
{
    ProcessTree *tree = data;
    SESSION_LOCK(tree->session);
    tree->is_changing = TRUE;
    g_hash_table_remove_all(tree->rows);
    process_rows_clear(&tree->list);
    if (changes & CHANGE_RUN) {
        gtk_tree_store_clear(tree->store);
        tree->folding = FOLD_IF_MANY;
        tree->order = FIGURE_WAITED_NS;
        tree->is_reversed = FALSE;
        label_show_text(tree->folded, NULL);
        label_take_text(tree->period, NULL);
    }
    if (session_model(tree->session)) {
        if (!process_rows_know(tree->session, tree->order))
            tree->order =
                process_rows_know(tree->session, FIGURE_PAGE_INS) ? FIGURE_PAGE_INS : FIGURE_PID;
        update_rows(tree);
        describe(tree, update_columns(tree));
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

static void on_show_ended(GtkToggleButton *button, ProcessTree *tree)
{
    if (tree->is_changing)
        return;
    tree->folding = gtk_toggle_button_get_active(button) ? FOLD_NEVER : FOLD_ALWAYS;
    on_change(tree, CHANGE_SLOW);
}

static void on_title(GtkTreeViewColumn *column, ProcessTree *tree)
{
    tree->is_reversed = figure_of(column) == tree->order && !tree->is_reversed;
    tree->order = figure_of(column);
    on_change(tree, CHANGE_SLOW);
}

static gboolean refit(void *tree)
{
    on_change(tree, CHANGE_SLOW);
    return G_SOURCE_REMOVE;
}

/* Columns cannot come or go while GTK lays them out, so that waits until it has done so. */
static void on_allocation(ProcessTree *tree)
{
    int width = gtk_widget_get_allocated_width(tree->scroller);
    if (width != tree->width)
        g_idle_add(refit, tree);
    tree->width = width;
}

static void show_all(Session *session)
{
    session_set_filter(session, NULL);
}

static void add_column(ProcessTree *tree, Figure figure)
{
    double alignment = figure == FIGURE_NAME ? 0 : 1;
    GtkTreeViewColumn *column =
        g_object_new(GTK_TYPE_TREE_VIEW_COLUMN, "title", columns[figure].of_faults, "sizing",
                     GTK_TREE_VIEW_COLUMN_FIXED, "fixed-width", columns[figure].width, "expand",
                     figure == FIGURE_NAME, "alignment", alignment, "clickable", TRUE, "visible",
                     figure <= FIGURE_PID, NULL);
    GtkCellRenderer *cell = g_object_new(GTK_TYPE_CELL_RENDERER_TEXT, "xalign", alignment, "ypad",
                                         1, "ellipsize", PANGO_ELLIPSIZE_END, NULL);
    g_object_set_data(G_OBJECT(column), "figure", GINT_TO_POINTER(figure));
    g_signal_connect(column, "clicked", G_CALLBACK(on_title), tree);
    gtk_tree_view_column_pack_start(column, cell, TRUE);
    gtk_tree_view_column_set_cell_data_func(column, cell, fill_cell, tree, NULL);
    gtk_tree_view_append_column(tree->tree, column);
}

GtkWidget *process_tree_new(Session *session)
{
    ProcessTree *tree = g_new0(ProcessTree, 1);
    tree->session = session;
    tree->rows = g_hash_table_new(NULL, NULL);
    tree->store = gtk_tree_store_new(1, G_TYPE_UINT);
    tree->tree = g_object_new(GTK_TYPE_TREE_VIEW, "model", tree->store, "enable-search", FALSE,
                              "show-expanders", FALSE, "has-tooltip", TRUE, NULL);
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++)
        add_column(tree, figure);
    gtk_tree_view_set_fixed_height_mode(tree->tree, TRUE);
    widget_set_name(GTK_WIDGET(tree->tree), "Processes");
    GtkTreeSelection *selection = gtk_tree_view_get_selection(tree->tree);
    gtk_tree_selection_set_mode(selection, GTK_SELECTION_MULTIPLE);
    g_signal_connect(selection, "changed", G_CALLBACK(on_selection), tree);
    g_signal_connect(tree->tree, "query-tooltip", G_CALLBACK(on_tooltip), tree);

    GtkWidget *widget = column_new();
    GtkWidget *bar = box_add(widget, bar_new(), FALSE);
    box_add(bar, label_new("Processes", "heading"), TRUE);
    tree->show_ended = box_add(bar, gtk_check_button_new_with_label("Ended"), FALSE);
    gtk_widget_set_tooltip_text(
        tree->show_ended, "List the processes that are not running, even those that paged little");
    g_signal_connect(tree->show_ended, "toggled", G_CALLBACK(on_show_ended), tree);
    tree->show_all = box_add(bar, text_button_new("All", G_CALLBACK(show_all), session), FALSE);
    gtk_widget_set_tooltip_text(tree->show_all, "Show every process again");
    tree->scroller = box_add(widget, gtk_scrolled_window_new(NULL, NULL), TRUE);
    gtk_container_add(GTK_CONTAINER(tree->scroller), GTK_WIDGET(tree->tree));
    g_signal_connect_swapped(tree->scroller, "size-allocate", G_CALLBACK(on_allocation), tree);
    GtkWidget *notes = box_add(box_add(widget, bar_new(), FALSE), column_new(), TRUE);
    tree->folded = box_add(notes, widget_hidden(paragraph_new(NULL, "dim-label")), FALSE);
    tree->period = box_add(notes, paragraph_new(NULL, "dim-label"), FALSE);
    session_watch(session, CHANGE_SLOW | CHANGE_FILTER | CHANGE_RANGE, on_change, tree);
    return widget;
}
