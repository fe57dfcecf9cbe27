#include "viewer/tabs/memory/details.h"

#include "viewer/tabs/absence.h"
#include "viewer/tabs/flame_graph.h"
#include "viewer/tabs/memory/bill_tables.h"
#include "viewer/tabs/memory/owner_list.h"
#include "viewer/tabs/source_pane.h"
#include "viewer/widgets/widgets.h"

typedef enum {
    PAGE_FLAME,
    PAGE_OWNERS,
    PAGE_BILL,
    PAGE_COUNT
} Page;

static const char *const page_titles[PAGE_COUNT] = {"Flame graph", "Owners", "Bill"};

static const struct {
    const char *title;
    PgAmount amount;
    const char *meaning;
} choices[] = {
    {"Resident", PG_AMOUNT_RESIDENT, "All that is in memory. A shared page counts once."},
    {"Cold", PG_AMOUNT_COLD, "What has not been accessed for the idle time"},
    {"Freed", PG_AMOUNT_FREED, "What the allocator keeps, with nothing live on it"},
    {"Pinned", PG_AMOUNT_PINNED, "What a few surviving blocks keep resident"},
    {"Copied", PG_AMOUNT_COPIED, "What writes have copied after a fork"},
};

struct MemoryDetails {
    Session *session;
    Reporter *reporter;
    const MemoryReport *report;
    GtkWidget *page_buttons[PAGE_COUNT];
    GtkWidget *amounts;
    GtkWidget *amount_buttons[G_N_ELEMENTS(choices)];
    GtkWidget *open_source;
    GtkWidget *search;
    GtkWidget *pages;
    GtkWidget *notice;
    FlameGraph *graph;
    OwnerList *owners;
    BillTables *bill;
    SourcePane *source;
    char *function; /* This was last chosen in the flame graph. It is NULL if none was. */
    char *file;
};

/* Returns the index of the button that is pressed in a row of choices. */
static guint pressed_among(GtkWidget *const *buttons)
{
    guint index = 0;
    while (!gtk_toggle_button_get_active(GTK_TOGGLE_BUTTON(buttons[index])))
        index++;
    return index;
}

static char *explain_unknown_cold(const MemoryReport *report)
{
    if (!report->curve)
        return g_strdup("This run has no samples, so which pages were cold is not known.\n"
                        "Record with --interval 1s.");
    return pg_value_text(PG_PHRASE("Which pages were cold is not known, since they had not been "
                                   "sampled for {} by then.\n"
                                   "Choose a later moment, or a shorter idle time.",
                                   pg_time(report->idle_ns)));
}

/* Returns a new string that says why the page has nothing to show, or NULL if it has something. */
static char *explain_absence(const MemoryDetails *details, Page page)
{
    const MemoryReport *report = details->report;
    if (!report)
        return NULL;
    if (page == PAGE_BILL)
        return report->bill ? NULL
               : details->session->filter
                   ? g_strdup(
                         "The bill is that of the whole cgroup. Choose all processes to see it.")
                   : g_strdup("The cgroup’s bill had not been read by then.");
    PgAmount amount = report->question.amount;
    if (report->knows[amount])
        return report->bytes[amount] ? NULL
                                     : g_strdup_printf(amount == PG_AMOUNT_COPIED
                                                           ? "Nothing had been %s after a fork."
                                                           : "Nothing was %s at this moment.",
                                                       pg_amount_name(amount));
    if (amount == PG_AMOUNT_COLD)
        return explain_unknown_cold(report);
    return g_strdup_printf(
        pg_run_holds(details->session->run->head->header, PG_FACT(HEAP))
            ? "No allocations were being followed at this moment, so what was %s is not known."
            : "This run has no allocations, so what was %s is not known.\nRecord with --heap.",
        pg_amount_name(amount));
}

static void update_controls(MemoryDetails *details)
{
    SESSION_LOCK(details->session);
    Page page = pressed_among(details->page_buttons);
    const OwnerRow *owner = owner_list_shown(details->owners);
    gtk_stack_set_visible_child_name(GTK_STACK(details->pages), page_titles[page]);
    gtk_widget_set_sensitive(details->amounts, page != PAGE_BILL);
    gtk_widget_set_sensitive(details->open_source,
                             page == PAGE_FLAME ? details->function != NULL
                                                : page == PAGE_OWNERS && owner && owner->function);
    label_show_text(details->notice, explain_absence(details, page));
}

static void update(MemoryDetails *details)
{
    SESSION_LOCK(details->session);
    const MemoryReport *report = details->report;
    const MemoryReport *known = report && report->knows[report->question.amount] ? report : NULL;
    const char *search = gtk_entry_get_text(GTK_ENTRY(details->search));
    flame_graph_set_tree(details->graph, known && known->flame->weight ? known->flame : NULL, NULL);
    flame_graph_set_search(details->graph, search);
    owner_list_set(details->owners, known, search);
    bill_tables_set(details->bill, report ? report->bill : NULL, search);
    update_controls(details);
}

void memory_details_set(MemoryDetails *details, const MemoryReport *report)
{
    /* A tree of another moment keeps the place to which the user has scrolled. */
    const MemoryReport *last = details->report;
    gboolean is_new = report && !(last && last->flame->weight &&
                                  last->question.amount == report->question.amount);
    details->report = report;
    source_pane_show(details->source, report ? report->listing : NULL);
    update(details);
    if (is_new)
        flame_graph_scroll_to_branches(details->graph);
}

static void open_source(MemoryDetails *details)
{
    const OwnerRow *owner = owner_list_shown(details->owners);
    Page page = pressed_among(details->page_buttons);
    if (page == PAGE_FLAME && details->function)
        source_pane_open(details->source, details->function, details->file, 0);
    else if (page == PAGE_OWNERS && owner && owner->function)
        source_pane_open(details->source, owner->function, owner->file, owner->line);
}

static void on_owner_chosen(void *details, gboolean is_activated)
{
    update_controls(details);
    if (is_activated)
        open_source(details);
}

/* The boxes below the root are programs. `flame` is NULL if nothing is chosen. */
static void on_flame_chosen(void *data, const PgFlame *flame)
{
    MemoryDetails *details = data;
    gboolean is_function = flame && flame_is_function(flame) && flame->parent->parent &&
                           *flame->file && strcmp(flame->name, flame->file) != 0;
    g_free(details->function);
    g_free(details->file);
    details->function = is_function ? g_strdup(flame->name) : NULL;
    details->file = is_function ? g_strdup(flame->file) : NULL;
    update_controls(details);
}

static void on_flame_activated(void *details, const PgFlame *flame)
{
    on_flame_chosen(details, flame);
    open_source(details);
}

static void ask_for_listing(void *data, int choice)
{
    MemoryDetails *details = data;
    reporter_set_listing(details->reporter, choice);
    if (details->report)
        source_pane_show(details->source, details->report->listing);
}

/* GTK toggles the button that is let go too, while the other is already pressed. */
static void on_amount(MemoryDetails *details)
{
    reporter_set_amount(details->reporter, choices[pressed_among(details->amount_buttons)].amount);
}

static void on_run(void *data, Change changes G_GNUC_UNUSED)
{
    MemoryDetails *details = data;
    const PgModel *model = session_model(details->session);
    gboolean has_bill = model && pg_run_holds(model->header, PG_FACT(BILL));
    gtk_widget_set_visible(details->page_buttons[PAGE_BILL], has_bill);
    if (!has_bill && pressed_among(details->page_buttons) == PAGE_BILL)
        gtk_button_clicked(GTK_BUTTON(details->page_buttons[PAGE_FLAME]));
    on_flame_chosen(details, NULL);
    source_pane_close(details->source);
}

static GtkWidget *make_bar(MemoryDetails *details)
{
    GtkWidget *bar = widget_with_class(bar_new(), "compact");
    GtkWidget *pages = box_add(bar, choices_new(), FALSE);
    for (Page page = 0; page < PAGE_COUNT; page++) {
        details->page_buttons[page] = choices_add(pages, page_titles[page]);
        g_signal_connect_swapped(details->page_buttons[page], "toggled",
                                 G_CALLBACK(update_controls), details);
    }
    widget_hidden(details->page_buttons[PAGE_BILL]);
    details->amounts = box_add(bar, choices_new(), TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        details->amount_buttons[i] = choices_add(details->amounts, choices[i].title);
        gtk_widget_set_tooltip_text(details->amount_buttons[i], choices[i].meaning);
        g_signal_connect_swapped(details->amount_buttons[i], "toggled", G_CALLBACK(on_amount),
                                 details);
    }
    details->open_source =
        box_add(bar, text_button_new("Source", G_CALLBACK(open_source), details), FALSE);
    gtk_widget_set_tooltip_text(details->open_source,
                                "Show the chosen function’s source, as a double click does");
    details->search = box_add(bar, search_entry_new(G_CALLBACK(update), details), FALSE);
    g_object_set(details->search, "width-chars", 6, "max-width-chars", 16, NULL);
    return bar;
}

MemoryDetails *memory_details_new(Session *session, Reporter *reporter)
{
    MemoryDetails *details = g_new(MemoryDetails, 1);
    *details = (MemoryDetails){
        .session = session,
        .reporter = reporter,
        .pages = g_object_new(GTK_TYPE_STACK, "homogeneous", FALSE, "height-request", 80, NULL),
        .graph = flame_graph_new("Flame graph of memory",
                                 &(FlameActions){on_flame_chosen, on_flame_activated, details}),
        .owners = owner_list_new(session, on_owner_chosen, details),
        .bill = bill_tables_new(session)};
    GtkWidget *pages[PAGE_COUNT] = {flame_graph_widget(details->graph),
                                    owner_list_widget(details->owners),
                                    bill_tables_widget(details->bill)};
    for (Page page = 0; page < PAGE_COUNT; page++)
        gtk_stack_add_named(GTK_STACK(details->pages), pages[page], page_titles[page]);
    g_object_set(pages[PAGE_FLAME], "overlay-scrolling", FALSE, NULL);
    GtkWidget *column = column_new();
    box_add(column, make_bar(details), FALSE);
    GtkWidget *overlay = box_add(column, gtk_overlay_new(), TRUE);
    gtk_container_add(GTK_CONTAINER(overlay), details->pages);
    details->notice = widget_with_class(absence_notice_new(overlay), "aside");
    details->source = source_pane_new(session, column, ask_for_listing, details);
    session_watch(session, CHANGE_RUN, on_run, details);
    return details;
}

GtkWidget *memory_details_widget(const MemoryDetails *details)
{
    return source_pane_widget(details->source);
}

GtkWidget *memory_details_search(const MemoryDetails *details)
{
    return details->search;
}
