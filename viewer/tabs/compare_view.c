/* The tab that shows how two runs differ: their totals, a flame graph, and the tables of a diff. */
#include "lib/base/printable.h"
#include "lib/recording/facts.h"
#include "lib/report/value.h"
#include "viewer/data/comparison.h"
#include "viewer/data/text.h"
#include "viewer/tabs/absence.h"
#include "viewer/tabs/change_tables.h"
#include "viewer/tabs/flame_graph.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/widgets.h"

#define MAX_TOTALS 4
#define STACKS_HEIGHT 290
#define FUNCTIONS_HEIGHT 110

typedef struct {
    GtkWidget *box;
    GtkWidget *title;
    GtkWidget *growth;
    GtkWidget *figures;
} Total;

typedef struct {
    Session *session;
    GtkWidget *widget;
    GtkWidget *names;
    GtkWidget *search;
    GtkWidget *gaps;
    GtkWidget *notice;
    Total totals[MAX_TOTALS];
    GtkWidget *split;
    GtkWidget *picture;
    GtkWidget *legend;
    FlameGraph *graph;
    ChangeTables *tables;
} CompareView;

static void set_total(const Total *total, const char *title, PgValue before, PgValue after)
{
    g_autofree char *percent = g_strdup_printf(
        " (%+.2f%%)", 100 * ((double)after.number / (double)MAX(before.number, 1) - 1));
    gtk_widget_show(total->box);
    label_take_text(total->title, g_strdup(title));
    label_take_text(total->growth,
                    before.number == after.number
                        ? g_strdup("No change")
                        : pg_value_text(PG_PHRASE("{}{}", pg_growth(before, after),
                                                  pg_if(before.number, pg_text(percent)))));
    label_take_text(total->figures, pg_value_text(PG_PHRASE("{} before, {} after", before, after)));
}

static void show_totals(const CompareView *view, const PgUsage *before, const PgUsage *after)
{
    const Pagein__RunHeader *header = after->model->header;
    const PgUsageWords *words = pg_usage_words(after->kind);
    const Total *total = view->totals;
    if (!pg_run_is_counted(header)) {
        set_total(total++, words->bytes, pg_size(before->size_bytes), pg_size(after->size_bytes));
        set_total(total++, words->pages, pg_count(before->page_count), pg_count(after->page_count));
    }
    if (pg_run_holds(header, PG_FACT(MINOR_FAULTS)))
        set_total(total++, "Minor faults", pg_count(before->counts.minor_faults),
                  pg_count(after->counts.minor_faults));
    if (pg_run_holds(header, PG_FACT(MAJOR_FAULTS)))
        set_total(total, "Major faults", pg_count(before->counts.major_faults),
                  pg_count(after->counts.major_faults));
    else if (pg_run_has_unsorted_faults(header))
        set_total(total, "Faults", pg_count(pg_counts_page_ins(&before->counts)),
                  pg_count(pg_counts_page_ins(&after->counts)));
}

static void on_search(CompareView *view)
{
    const char *search = gtk_entry_get_text(GTK_ENTRY(view->search));
    flame_graph_set_search(view->graph, search);
    change_tables_set_search(view->tables, search);
}

static void show_legend(const CompareView *view)
{
    const Colour *tones = palette_of(view->widget)->tones;
    g_autoptr(GString) markup = g_string_new(NULL);
    legend_append(markup, tones[TONE_WRITE], "more than before");
    legend_append(markup, tones[TONE_OTHER], "as many");
    legend_append(markup, tones[TONE_ANON], "fewer");
    g_string_append_printf(markup, "A function’s width is its %s in both runs together.",
                           session_has_faults(view->session) ? "faults" : "first touches");
    legend_set(view->legend, markup);
}

/* Returns a new string with each line made printable. */
static char *printable_lines(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (GStrv line = lines; *line; line++) {
        g_autofree char *raw = *line;
        *line = pg_printable(raw);
    }
    return g_strjoinv("\n", lines);
}

static void show_difference(CompareView *view)
{
    const char *source = comparison_source(view->session);
    const Difference *difference = comparison_difference(view->session);
    gboolean has_diff = difference && difference->diff;
    gtk_widget_set_visible(view->widget, source != NULL);
    label_show_text(view->notice,
                    has_diff     ? NULL
                    : difference ? pg_printable(difference->error->message)
                                 : pg_value_text(PG_PHRASE("Comparing with {}…", pg_text(source))));
    label_take_text(view->names, difference
                                     ? pg_value_text(PG_PHRASE("Before: {}     After: {}",
                                                               pg_text(difference->names[0]),
                                                               pg_text(difference->names[1])))
                                     : NULL);
    label_show_text(view->gaps, has_diff ? printable_lines(difference->gaps) : NULL);
    flame_graph_set_tree(view->graph, has_diff ? difference->flame : NULL,
                         text_page_in(view->session));
    change_tables_set(view->tables, has_diff ? difference : NULL);
    for (int i = 0; i < MAX_TOTALS; i++)
        gtk_widget_hide(view->totals[i].box);
    gtk_widget_set_visible(view->split, has_diff);
    if (!has_diff)
        return;
    show_totals(view, difference->before, difference->after);
    gtk_widget_set_visible(change_tables_widget(view->tables),
                           !pg_run_is_counted(difference->after->model->header));
    gboolean has_stacks = g_hash_table_size(difference->before->model->stacks) &&
                          g_hash_table_size(difference->after->model->stacks);
    gtk_widget_set_visible(view->picture, difference->flame->weight > 0);
    gtk_paned_set_position(GTK_PANED(view->split), has_stacks ? STACKS_HEIGHT : FUNCTIONS_HEIGHT);
}

static void on_change(void *data, Change changes)
{
    if (changes & CHANGE_COMPARISON)
        show_difference(data);
    show_legend(data);
}

static void stop_comparing(Session *session)
{
    comparison_open(session, NULL);
}

static void add_totals(CompareView *view, GtkWidget *column)
{
    GtkWidget *row = box_add(column, bar_new(), FALSE);
    gtk_box_set_homogeneous(GTK_BOX(row), TRUE);
    for (Total *total = view->totals; total < view->totals + MAX_TOTALS; total++) {
        total->box = box_add(row, widget_with_class(column_new(), "card"), TRUE);
        total->title = box_add(total->box, label_new(NULL, NULL), FALSE);
        total->growth = box_add(total->box, label_new(NULL, "figure"), FALSE);
        total->figures = box_add(total->box, label_new(NULL, "dim-label"), FALSE);
        widget_hidden(total->box);
    }
}

View compare_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    CompareView *view = g_new(CompareView, 1);
    *view = (CompareView){.session = session, .widget = column_new()};
    GtkWidget *bar = box_add(view->widget, bar_new(), FALSE);
    view->names = box_add(bar, label_new(NULL, "heading"), TRUE);
    view->search = box_add(bar, search_entry_new(G_CALLBACK(on_search), view), FALSE);
    box_add(bar, text_button_new("Swap the runs", G_CALLBACK(comparison_swap), session), FALSE);
    box_add(bar, text_button_new("Stop comparing", G_CALLBACK(stop_comparing), session), FALSE);
    view->gaps = box_add(view->widget, widget_hidden(paragraph_new(NULL, "warnings")), FALSE);

    GtkWidget *overlay = box_add(view->widget, gtk_overlay_new(), TRUE);
    GtkWidget *column = column_new();
    gtk_container_add(GTK_CONTAINER(overlay), column);
    view->notice = absence_notice_new(overlay);
    add_totals(view, column);
    view->graph = flame_graph_new("Flame graph of the change", &(FlameActions){0});
    view->picture = column_new();
    box_add(view->picture, flame_graph_widget(view->graph), TRUE);
    view->legend = box_add(box_add(view->picture, bar_new(), FALSE), legend_new(), TRUE);
    view->tables = change_tables_new(session);
    view->split = box_add(column, gtk_paned_new(GTK_ORIENTATION_VERTICAL), TRUE);
    gtk_paned_pack1(GTK_PANED(view->split), view->picture, FALSE, FALSE);
    gtk_paned_pack2(GTK_PANED(view->split), change_tables_widget(view->tables), TRUE, FALSE);
    session_watch(session, CHANGE_COMPARISON | CHANGE_RECENT, on_change, view);
    return (View){view->widget, view->search};
}
