/*
 * The tab that says which code paged: a flame graph above a table, and a search through both. A
 * function's source takes their place while it is open.
 */
#include <string.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/report/value.h"
#include "lib/report/views.h"
#include "viewer/data/text.h"
#include "viewer/tabs/absence.h"
#include "viewer/tabs/flame_graph.h"
#include "viewer/tabs/source_pane.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

static const struct {
    const char *name;
    PgView view;
} subjects[] = {
    {"Function", PG_VIEW_FUNCTION}, {"File", PG_VIEW_FILE},       {"Stack", PG_VIEW_STACK},
    {"Variable", PG_VIEW_VARIABLE}, {"Section", PG_VIEW_SECTION}, {"Process", PG_VIEW_PROCESS},
    {"Cause", PG_VIEW_CAUSE},       {"Title", PG_VIEW_TITLE},     {"Thread", PG_VIEW_THREAD},
};

enum {
    SHARE,
    TOTAL,
    MAJOR,
    LATENCY,
    REFAULTS,
    WRITTEN,
    BYTES,
    MAPPED,
    CAUSES,
    NAME,
    FILE_NAME
};

static const Column columns[] = {
    {"Share", 62, COLUMN_NUMBER},
    {"Faults", 92, COLUMN_NUMBER},
    {"Major", 68, COLUMN_NUMBER},
    {"Waited", 68, COLUMN_NUMBER},
    {"Refaults", 68, COLUMN_NUMBER},
    {"Written", 68, COLUMN_NUMBER},
    {"Bytes", 80, COLUMN_NUMBER},
    {"Mapped", 72, COLUMN_NUMBER},
    {"Causes", 110, 0},
    {"Function", 150, COLUMN_WIDE},
    {"In", 130, 0},
    {NULL, 0, 0},
};

typedef struct {
    Session *session;
    Profile *profile;
    GtkWidget *widget;
    GtkWidget *title;
    GtkWidget *search;
    GtkWidget *hint;
    GtkWidget *hint_text;
    GtkWidget *split;
    FlameGraph *graph;
    Table *table;
    GPtrArray *rows; /* These are the profile's rows that match the search, in the chosen order. */
    guint order;
    gboolean has_stacks;

    SourcePane *source;
    GtkWidget *open_source;
    char *function; /* This is the function that was last chosen. It is NULL if none was. */
    char *file;
} CodeView;

static uint64_t figure_of(const PgRow *row, guint column)
{
    switch (column) {
    case MAJOR:
        return row->counts.major_faults;
    case LATENCY:
        return row->counts.latency_ns;
    case REFAULTS:
        return pg_counts_refaults(&row->counts);
    case WRITTEN:
        return row->counts.written;
    case BYTES:
        return row->counts.fault_pages;
    case MAPPED:
        return row->mapped_pages;
    default:
        return pg_counts_page_ins(&row->counts);
    }
}

static char *name_of(const CodeView *view, const PgRow *row)
{
    const char *name = view->profile->view == PG_VIEW_FILE ? row->file : row->name;
    g_autoptr(GString) text = g_string_new(name ? name : "[unknown]");
    if (view->profile->view == PG_VIEW_PROCESS)
        g_string_append_printf(text, " %u", row->pid);
    if (view->profile->view == PG_VIEW_CAUSE && row->cause)
        g_string_append_printf(text, ": %s", pg_cause_words(row->cause));
    for (uint32_t i = 1; i < row->depth; i++) {
        const PgStackFrame *frame = row->frames[i];
        g_string_append_printf(text, " ← %s",
                               frame->kind == PG_STACK_FRAME_GAP ? frame->label
                                                                 : frame->function ?: "?");
    }
    return pg_printable(text->str);
}

static char *text_of(void *data, guint index, guint column)
{
    const CodeView *view = data;
    const PgRow *row = view->rows->pdata[index];
    uint64_t figure = figure_of(row, column);
    switch (column) {
    case NAME:
        return name_of(view, row);
    case FILE_NAME:
        return pg_printable_basename(row->file ? row->file : "");
    case SHARE:
        return pg_value_text(
            pg_share(figure, pg_counts_page_ins(&view->profile->rows->total.counts)));
    case CAUSES:
        return pg_row_causes(row);
    case BYTES:
        return figure ? pg_value_text(pg_size(figure << view->session->run->head->page_shift))
                      : NULL;
    case LATENCY:
        return figure ? pg_format_time(figure) : NULL;
    default:
        return figure ? pg_format_count(figure) : NULL;
    }
}

static gboolean matches(const PgRow *row, const char *search)
{
    for (uint32_t i = 0; i < row->depth; i++)
        if (row->frames[i]->function && strcasestr(row->frames[i]->function, search))
            return TRUE;
    return !*search || (row->name && strcasestr(row->name, search)) ||
           (row->file && strcasestr(row->file, search));
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const CodeView *view = data;
    const PgRow *a = *(PgRow *const *)left;
    const PgRow *b = *(PgRow *const *)right;
    if (view->order == NAME && view->profile->view != PG_VIEW_FILE)
        return g_strcmp0(a->name, b->name);
    if (view->order >= NAME)
        return g_strcmp0(a->file, b->file);
    return (figure_of(a, view->order) < figure_of(b, view->order)) -
           (figure_of(a, view->order) > figure_of(b, view->order));
}

static void name_columns(const CodeView *view)
{
    const Profile *profile = view->profile;
    gboolean faults = session_has_faults(view->session);
    for (guint column = MAJOR; column <= MAPPED; column++)
        table_set_title(view->table, column,
                        figure_of(&profile->rows->total, column) && !(faults && column == WRITTEN)
                            ? columns[column].title
                            : NULL);
    gboolean has_causes = pg_run_holds(view->session->run->head->header, PG_FACT(CAUSES));
    if (!pg_run_knows_fault_bytes(view->session->run->head->header) ||
        profile->view != PG_VIEW_CAUSE)
        table_set_title(view->table, BYTES, NULL);
    table_set_title(view->table, CAUSES,
                    has_causes && profile->view == PG_VIEW_STACK ? columns[CAUSES].title : NULL);
    table_set_title(view->table, TOTAL, faults ? "Faults" : "First touches");
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
        if (subjects[i].view == profile->view)
            table_set_title(view->table, NAME, subjects[i].name);
    gboolean has_files = profile->view != PG_VIEW_FILE && profile->view != PG_VIEW_PROCESS &&
                         profile->view != PG_VIEW_CAUSE && profile->view != PG_VIEW_TITLE;
    table_set_title(view->table, FILE_NAME, has_files ? "In" : NULL);
}

/* Returns why a run may lack one of the views that only some recorders give, or else NULL. */
static const char *absence_of(PgView view)
{
    for (const PgSummaryView *each = pg_summary_views; view >= PG_VIEW_CAUSE && each->name; each++)
        if (each->view == view)
            return each->if_empty;
    return NULL;
}

static const char *shortfall_of(PgView view, const PgModel *model)
{
    for (const PgSummaryView *each = pg_summary_views; each->name; each++)
        if (each->view == view)
            return pg_view_shortfall(each, model);
    return NULL;
}

static void describe(CodeView *view)
{
    const Session *session = view->session;
    const Profile *profile = view->profile;
    g_autofree char *count = pg_format_count(profile->flame->weight);
    g_autofree char *range = text_range(session);
    g_autofree char *progress =
        pg_value_text(PG_PHRASE(" ({} read)", PG_VALUE(SHARE, .real = profile->progress)));
    label_take_text(view->title,
                    g_strdup_printf("%s %s over %s%s", count,
                                    session_has_faults(session) ? "faults" : "first touches", range,
                                    profile->progress < 1 ? progress : ""));
    gboolean has_stacks = g_hash_table_size(session->run->head->stacks) > 0;
    const char *absence = profile->rows->row_count ? NULL : absence_of(profile->view);
    const char *shortfall = shortfall_of(profile->view, session->run->head);
    if (shortfall)
        label_take_text(view->hint_text, g_strdup_printf("This is a light run: %s.", shortfall));
    else if (absence)
        label_take_text(view->hint_text, g_strdup_printf("The table is empty: %s.", absence));
    else
        label_take_text(
            view->hint_text,
            g_strdup("This run has no stacks. To see callers, record with --stacks 32."));
    gtk_widget_set_visible(view->hint, !has_stacks || absence || shortfall);
    if (has_stacks != view->has_stacks)
        gtk_paned_set_position(GTK_PANED(view->split), has_stacks ? 360 : 80);
    view->has_stacks = has_stacks;
}

static void update(CodeView *view)
{
    SESSION_LOCK(view->session);
    const PgRows *all = view->profile->rows;
    const char *search = gtk_entry_get_text(GTK_ENTRY(view->search));
    g_ptr_array_set_size(view->rows, 0);
    for (guint i = 0; all && i < all->rows->len; i++)
        if (matches(&g_array_index(all->rows, PgRow, i), search))
            g_ptr_array_add(view->rows, &g_array_index(all->rows, PgRow, i));
    g_ptr_array_sort_with_data(view->rows, compare_rows, view);
    table_set_count(view->table, view->rows->len);
    flame_graph_set_search(view->graph, search);
    if (!all) {
        label_take_text(view->title, NULL);
        return;
    }
    name_columns(view);
    describe(view);
}

/* Takes over `function`, which is NULL for code that has no name, and `file`. */
static void choose_function(CodeView *view, char *function, char *file)
{
    g_free(view->function);
    g_free(view->file);
    view->function = function;
    view->file = file;
    gtk_widget_set_sensitive(view->open_source, function != NULL);
}

static void open_source(CodeView *view)
{
    if (view->function)
        source_pane_open(view->source, view->function, view->file, 0);
}

static void on_row_chosen(void *data, guint index)
{
    CodeView *view = data;
    const PgRow *row = view->rows->pdata[index];
    gboolean is_code =
        view->profile->view == PG_VIEW_FUNCTION || view->profile->view == PG_VIEW_STACK;
    choose_function(view, is_code && row->name ? pg_printable(row->name) : NULL,
                    pg_printable_basename(row->file ?: ""));
}

static void on_row_activated(void *data, guint index)
{
    on_row_chosen(data, index);
    open_source(data);
}

static void on_flame_chosen(void *data, const PgFlame *flame)
{
    choose_function(data, flame_is_function(flame) ? g_strdup(flame->name) : NULL,
                    g_strdup(flame->file));
}

static void on_flame_activated(void *data, const PgFlame *flame)
{
    on_flame_chosen(data, flame);
    open_source(data);
}

static void on_change(void *data, Change changes)
{
    CodeView *view = data;
    flame_graph_set_tree(view->graph, view->profile->flame, text_page_in(view->session));
    update(view);
    if (changes & CHANGE_RUN) {
        choose_function(view, NULL, NULL);
        source_pane_close(view->source);
    }
}

static void on_sort(void *data, guint column)
{
    ((CodeView *)data)->order = column;
    update(data);
}

static void on_subject(GtkComboBox *box, CodeView *view)
{
    profile_set_view(view->profile, subjects[gtk_combo_box_get_active(box)].view);
}

static void on_shown_or_hidden(CodeView *view)
{
    profile_use(view->profile, PROFILE_FOR_TABLES, gtk_widget_get_mapped(view->widget));
}

static void add_controls(CodeView *view, GtkWidget *bar)
{
    view->title = box_add(bar, label_new(NULL, "heading"), TRUE);
    view->open_source =
        box_add(bar, text_button_new("Source", G_CALLBACK(open_source), view), FALSE);
    gtk_widget_set_tooltip_text(view->open_source,
                                "Show the chosen function’s source, as a double click does");
    view->search = box_add(bar, search_entry_new(G_CALLBACK(update), view), FALSE);
    GtkWidget *subject = box_add(bar, gtk_combo_box_text_new(), FALSE);
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
        g_autofree char *name = g_ascii_strdown(subjects[i].name, -1);
        g_autofree char *words = g_strconcat("By ", name, NULL);
        gtk_combo_box_text_append_text(GTK_COMBO_BOX_TEXT(subject), words);
    }
    gtk_combo_box_set_active(GTK_COMBO_BOX(subject), 0);
    widget_set_name(subject, "Table");
    g_signal_connect(subject, "changed", G_CALLBACK(on_subject), view);
}

View code_view_new(Session *session, Profile *profile)
{
    CodeView *view = g_new0(CodeView, 1);
    *view =
        (CodeView){.session = session, .profile = profile, .widget = column_new(), .order = TOTAL};
    view->rows = g_ptr_array_new();
    view->graph =
        flame_graph_new("Flame graph", &(FlameActions){on_flame_chosen, on_flame_activated, view});
    view->table = table_new(session, "Code", columns,
                            &(Rows){.text = text_of,
                                    .chosen = on_row_chosen,
                                    .activated = on_row_activated,
                                    .sort = on_sort,
                                    .data = view});
    add_controls(view, box_add(view->widget, bar_new(), FALSE));
    view->split = box_add(view->widget, gtk_paned_new(GTK_ORIENTATION_VERTICAL), TRUE);
    gtk_paned_pack1(GTK_PANED(view->split), flame_graph_widget(view->graph), FALSE, FALSE);
    gtk_paned_pack2(GTK_PANED(view->split), table_widget(view->table), TRUE, FALSE);
    gtk_paned_set_position(GTK_PANED(view->split), 80);
    view->hint = box_add(view->widget, bar_new(), FALSE);
    view->hint_text = box_add(view->hint, label_new(NULL, "dim-label"), TRUE);
    widget_hidden(view->hint);
    g_object_connect(view->widget, "swapped-signal-after::map", on_shown_or_hidden, view,
                     "swapped-signal-after::unmap", on_shown_or_hidden, view, NULL);
    view->source = source_pane_new(session, view->widget, NULL, NULL);
    session_watch(session, CHANGE_PROFILE, on_change, view);
    return (View){absence_cover(session, source_pane_widget(view->source)), view->search};
}
