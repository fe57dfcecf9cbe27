/* The call profile's tab: all functions, and below them the chosen one's callers and callees. */
#include <string.h>

#include "lib/analysis/calls/calls.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/report/value.h"
#include "viewer/data/side_analyses.h"
#include "viewer/data/text.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

enum {
    SHARE,
    TOTAL,
    SELF,
    CALLS,
    PAGES,
    TIME,
    NAME,
    MODULE
};

static const Column columns[] = {
    {"Share", 62, COLUMN_NUMBER},
    {"Instructions", 104, COLUMN_NUMBER},
    {"Self", 96, COLUMN_NUMBER},
    {"Calls", 84, COLUMN_NUMBER},
    {"Pages", 56, COLUMN_NUMBER},
    {"Time", 68, COLUMN_NUMBER},
    {"Function", 130, COLUMN_WIDE},
    {"In", 110, 0},
    {NULL, 0, 0},
};

typedef enum {
    FUNCTIONS,
    CALLERS,
    CALLEES,
    LIST_COUNT
} ListKind;

static const char *const list_names[LIST_COUNT] = {"Functions", "Callers", "Callees"};
static const char *const name_titles[LIST_COUNT] = {"Function", "Caller", "Callee"};

typedef struct {
    const PgCallFunction *function;
    const PgCalls *calls;
} Row;

typedef struct CallsView CallsView;

typedef struct {
    CallsView *view;
    Table *table;
    GArray *rows;   /* Row */
    uint64_t whole; /* The shares are of this many instructions. */
    guint order;
} List;

struct CallsView {
    Session *session;
    SideReplay *replay;
    const PgCallProfile *profile;
    const PgCallFunction *chosen;
    GtkWidget *widget;
    GtkWidget *title;
    GtkWidget *search;
    GtkWidget *subject;
    List lists[LIST_COUNT];
};

static const Pagein__RunHeader *header_of(const CallsView *view)
{
    const Run *run = view->session->run;
    return run && run->head ? run->head->header : NULL;
}

static uint64_t figure_of(const Row *row, guint column)
{
    switch (column) {
    case SELF:
        return row->calls->self.instructions;
    case CALLS:
        return row->calls->count;
    case PAGES:
        return row->calls->total.pages;
    case TIME:
        return row->calls->total.ticks;
    default:
        return row->calls->total.instructions;
    }
}

static char *text_of(void *data, guint index, guint column)
{
    const List *list = data;
    const Row *row = &g_array_index(list->rows, Row, index);
    if (column == MODULE)
        return row->function->module ? pg_printable_basename(row->function->module) : NULL;
    if (column == NAME) {
        g_autofree char *name = pg_printable(row->function->name);
        return g_strconcat(name, row->calls->recursive_count ? " [recursive]" : "", NULL);
    }
    uint64_t figure = figure_of(row, column);
    if (!figure || !header_of(list->view))
        return NULL;
    if (column == SHARE)
        return pg_value_text(pg_share(figure, list->whole));
    if (column == TIME)
        return pg_format_time(pg_cost_time_ns(&row->calls->total, header_of(list->view)));
    return pg_format_count(figure);
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const List *list = data;
    const Row *a = left;
    const Row *b = right;
    if (list->order == NAME)
        return strcmp(a->function->name, b->function->name);
    if (list->order == MODULE)
        return g_strcmp0(a->function->module, b->function->module);
    return (figure_of(a, list->order) < figure_of(b, list->order)) -
           (figure_of(a, list->order) > figure_of(b, list->order));
}

static void show_list(List *list)
{
    const Pagein__RunHeader *header = header_of(list->view);
    g_array_sort_with_data(list->rows, compare_rows, list);
    table_set_count(list->table, list->rows->len);
    table_set_title(list->table, TIME, header && header->call_times ? columns[TIME].title : NULL);
}

static void list_arcs(CallsView *view, ListKind kind)
{
    List *list = &view->lists[kind];
    const PgCallFunction *chosen = view->chosen;
    const GPtrArray *arcs = !chosen ? NULL : kind == CALLERS ? chosen->callers : chosen->callees;
    list->whole = chosen ? chosen->calls.total.instructions : 0;
    g_array_set_size(list->rows, 0);
    for (guint i = 0; arcs && i < arcs->len; i++) {
        const PgCallArc *arc = arcs->pdata[i];
        Row row = {kind == CALLERS ? arc->caller : arc->callee, &arc->calls};
        g_array_append_val(list->rows, row);
    }
    show_list(list);
    table_mark(list->table, G_MAXUINT);
}

static void choose(CallsView *view, const PgCallFunction *function)
{
    view->chosen = function;
    list_arcs(view, CALLERS);
    list_arcs(view, CALLEES);
    label_take_text(view->subject, function ? pg_printable(function->name) : NULL);
}

/* Marks the row of the chosen function and returns it, or G_MAXUINT if it is not listed. */
static guint mark_chosen(CallsView *view)
{
    const List *list = &view->lists[FUNCTIONS];
    guint row = G_MAXUINT;
    for (guint i = 0; i < list->rows->len; i++)
        if (g_array_index(list->rows, Row, i).function == view->chosen)
            row = i;
    table_mark(list->table, row);
    return row;
}

static void list_functions(CallsView *view)
{
    SESSION_LOCK(view->session);
    List *list = &view->lists[FUNCTIONS];
    const char *search = gtk_entry_get_text(GTK_ENTRY(view->search));
    list->whole = view->profile ? view->profile->cost.instructions : 0;
    g_array_set_size(list->rows, 0);
    for (guint i = 0; view->profile && i < view->profile->functions->len; i++) {
        const PgCallFunction *function = view->profile->functions->pdata[i];
        Row row = {function, &function->calls};
        if (strcasestr(function->name, search) ||
            (function->module && strcasestr(function->module, search)))
            g_array_append_val(list->rows, row);
    }
    show_list(list);
    mark_chosen(view);
}

/*
 * Returns the function in `profile` that matches `old`, which was chosen in the last profile.
 * Failing that, it returns `main`, or else the dearest function.
 */
static const PgCallFunction *find_again(const PgCallProfile *profile, const PgCallFunction *old)
{
    const PgCallFunction *fallback = NULL;
    for (guint i = 0; profile && i < profile->functions->len; i++) {
        const PgCallFunction *function = profile->functions->pdata[i];
        if (old && old->address == function->address &&
            g_strcmp0(old->module, function->module) == 0)
            return function;
        if (!fallback || strcmp(function->name, "main") == 0)
            fallback = function;
    }
    return fallback;
}

static void describe(CallsView *view)
{
    const Pagein__RunHeader *header = header_of(view);
    char *title = NULL;
    if (header && !header->calls) {
        title = g_strdup("This run has no calls. To count them, record with --calls.");
    } else if (header && view->profile) {
        g_autofree char *count = pg_format_count(view->profile->call_count);
        title = g_strdup_printf("%s calls over %s%s", count, text_whole(view->session),
                                header->call_times ? "; times are real ones under Valgrind" : "");
    }
    label_take_text(view->title, title);
}

static void on_profile(void *data, void *profile)
{
    CallsView *view = data;
    view->profile = profile;
    choose(view, find_again(profile, view->chosen));
    list_functions(view);
    describe(view);
}

/* Few runs have calls, so the others do without the tab. */
static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    CallsView *view = data;
    GtkStack *tabs = GTK_STACK(gtk_widget_get_parent(view->widget));
    gtk_widget_set_visible(view->widget, (header_of(view) && header_of(view)->calls) ||
                                             gtk_stack_get_visible_child(tabs) == view->widget);
    describe(view);
}

static void on_chosen(void *data, guint row)
{
    const List *list = data;
    choose(list->view, g_array_index(list->rows, Row, row).function);
}

static void on_activated(void *data, guint row)
{
    CallsView *view = ((List *)data)->view;
    on_chosen(data, row);
    table_show_row(view->lists[FUNCTIONS].table, mark_chosen(view));
}

static void on_sort(void *data, guint column)
{
    List *list = data;
    list->order = column;
    show_list(list);
    mark_chosen(list->view);
}

static void on_shown_or_hidden(CallsView *view)
{
    side_replay_use(view->replay, gtk_widget_get_mapped(view->widget));
}

static GtkWidget *make_list(CallsView *view, ListKind kind)
{
    List *list = &view->lists[kind];
    *list = (List){.view = view, .rows = g_array_new(FALSE, FALSE, sizeof(Row)), .order = TOTAL};
    Rows rows = {.text = text_of,
                 .chosen = kind == FUNCTIONS ? on_chosen : NULL,
                 .activated = on_activated,
                 .sort = on_sort,
                 .data = list};
    list->table = table_new(view->session, list_names[kind], columns, &rows);
    table_set_title(list->table, NAME, name_titles[kind]);
    return table_widget(list->table);
}

static GtkWidget *split(GtkWidget *above, GtkWidget *below, int position)
{
    GtkWidget *paned = gtk_paned_new(GTK_ORIENTATION_VERTICAL);
    gtk_paned_pack1(GTK_PANED(paned), above, TRUE, FALSE);
    gtk_paned_pack2(GTK_PANED(paned), below, TRUE, FALSE);
    gtk_paned_set_position(GTK_PANED(paned), position);
    return paned;
}

View calls_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    CallsView *view = g_new(CallsView, 1);
    *view = (CallsView){.session = session, .widget = column_new()};
    GtkWidget *bar = box_add(view->widget, bar_new(), FALSE);
    view->title = box_add(bar, label_new(NULL, "heading"), TRUE);
    view->search = box_add(bar, search_entry_new(G_CALLBACK(list_functions), view), FALSE);

    GtkWidget *neighbours = column_new();
    bar = box_add(neighbours, bar_new(), FALSE);
    view->subject = box_add(bar, label_new(NULL, "heading"), TRUE);
    box_add(bar, label_new("Double-click a caller or a callee to go to it", "dim-label"), FALSE);
    box_add(neighbours, split(make_list(view, CALLERS), make_list(view, CALLEES), 130), TRUE);
    box_add(view->widget, split(make_list(view, FUNCTIONS), neighbours, 300), TRUE);

    view->replay = side_replay_new(session, &call_graph_analysis, on_profile, view);
    g_object_connect(view->widget, "swapped-signal-after::map", on_shown_or_hidden, view,
                     "swapped-signal-after::unmap", on_shown_or_hidden, view, NULL);
    session_watch(session, CHANGE_DATA, on_change, view);
    return (View){view->widget, view->search};
}
