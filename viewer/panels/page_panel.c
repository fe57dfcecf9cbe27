/* The selected page: its properties, the code that brought it in, and its history. */
#include <inttypes.h>

#include "lib/base/quantity.h"
#include "viewer/data/page.h"
#include "viewer/data/page_history.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/fact_grid.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

static const Column columns[] = {
    {"Time", 88, COLUMN_NUMBER},
    {"Event", 100, COLUMN_CHIP},
    {"Where", 60, COLUMN_WIDE},
    {NULL, 0, 0},
};

typedef struct {
    Session *session;
    PageHistory *history;
    GtkWidget *widget;
    GtkWidget *facts;
    GtkWidget *cause_box;
    GtkWidget *cause;
    GtkWidget *stack;
    Table *table;
    guint reached; /* This many events of the history lie before the moment. */
} PagePanel;

static const Event *event_at(const PagePanel *panel, guint row)
{
    return &g_array_index(page_history_events(panel->history), Event, row);
}

static char *text_of(void *data, guint row, guint column)
{
    const PagePanel *panel = data;
    const PgItem *item = &event_at(panel, row)->item;
    if (column == 0)
        return text_time(panel->session, item->time_ns);
    if (column == 1)
        return g_strdup(text_kind(panel->session, item->kind));
    /* An event of many pages names the frame and the slot of its first page. */
    Place page = panel->session->page;
    uint64_t nth = page.index - place_of_event(panel->session->run->head, item, page.kind).index;
    if (item->event.swap_slot)
        return g_strdup_printf("slot %" PRIu64, item->event.swap_slot + nth);
    return item->event.frame ? g_strdup_printf("0x%" PRIx64, item->event.frame + nth)
                             : g_strdup(pg_access_name(item->event.access));
}

static Colour colour_of(void *data, guint row, const Palette *palette)
{
    const PgItem *item = &event_at(data, row)->item;
    return palette->tones[tone_of_event(item->kind, item->event.access)];
}

static void on_activated(void *data, guint row)
{
    playhead_go_to_event(((PagePanel *)data)->session, event_at(data, row));
}

static char *describe_cause(const Session *session, const Event *event)
{
    const PgEvent *fields = &event->item.event;
    g_autofree char *time = text_time(session, event->item.time_ns);
    GString *text = g_string_new(text_kind(session, event->item.kind));
    if (fields->access)
        g_string_append_printf(text, ", %s", pg_access_name(fields->access));
    if (fields->cause)
        g_string_append_printf(text, " (%s)", pg_cause_words(fields->cause));
    g_string_append_printf(text, ", at %s", time);
    if (fields->tid)
        g_string_append_printf(text, ", thread\u00a0%u", fields->tid);
    if (fields->latency_ns) {
        g_autofree char *latency = pg_format_time(fields->latency_ns);
        g_string_append_printf(text, ", took %s", latency);
    }
    return g_string_free(text, FALSE);
}

static char *describe_stack(const Session *session, const Event *event)
{
    /* The process may have other mappings by now, so text_code() names the native frames. */
    PgSite sites[PG_MAX_STACK_SITES];
    size_t depth = pg_names_stack(session->names, NULL, pg_trigger_of(&event->item.event), sites);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < depth; i++) {
        const PgStackFrame *frame = sites[i].frame;
        g_autofree char *code = frame->kind == PG_STACK_FRAME_NATIVE
                                    ? text_code(session, event, sites[i].ip)
                                    : text_frame(frame);
        g_string_append_printf(text, "%s%s", i ? "\n← " : "", code);
    }
    return g_string_free(text, FALSE);
}

static void update(void *data)
{
    PagePanel *panel = data;
    const Session *session = panel->session;
    const GArray *events = page_history_events(panel->history);
    table_set_count(panel->table, events->len);
    if (events->len) {
        g_autofree char *latest = text_of(panel, events->len - 1, 0);
        table_make_room(panel->table, 0, latest);
    }
    gtk_widget_set_visible(panel->widget, session->page.kind != PLACE_NONE);
    if (!session->page.kind)
        return;

    Facts facts = place_facts(session, session->page);
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        fact_grid_take(panel->facts, (int)fact, fact_name(fact), facts.texts[fact]);

    const Event *cause = page_history_cause(panel->history);
    gtk_widget_set_visible(panel->cause_box, cause != NULL);
    label_take_text(panel->cause, cause ? describe_cause(session, cause) : NULL);
    label_take_text(panel->stack, cause ? describe_stack(session, cause) : NULL);

    guint reached = events->len;
    while (reached > 0 && event_at(panel, reached - 1)->position >= session_position(session))
        reached--;
    if (reached != panel->reached) {
        table_mark(panel->table, reached - 1);
        table_show_row(panel->table, reached - 1);
    }
    panel->reached = reached;
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    update(data);
}

static void deselect(Session *session)
{
    session_select(session, (Place){0});
}

static GtkWidget *make_cause_box(PagePanel *panel)
{
    GtkWidget *box = column_new();
    box_add(box_add(box, bar_new(), FALSE), label_new("Brought in by", "heading"), TRUE);
    panel->cause = box_add(box, label_new(NULL, "facts"), FALSE);
    g_object_set(widget_with_class(panel->cause, "dim-label"), "ellipsize", PANGO_ELLIPSIZE_NONE,
                 "wrap", TRUE, "max-width-chars", 10, NULL);
    panel->stack = box_add(box, label_new(NULL, "facts"), FALSE);
    g_object_set(panel->stack, "selectable", TRUE, "can-focus", FALSE, "max-width-chars", 10, NULL);
    widget_set_name(panel->stack, "Stack");
    return widget_hidden(box);
}

GtkWidget *page_panel_new(Session *session)
{
    PagePanel *panel = g_new0(PagePanel, 1);
    panel->session = session;
    panel->history = page_history_new(session, update, panel);
    panel->widget = column_new();
    GtkWidget *bar = box_add(panel->widget, bar_new(), FALSE);
    box_add(bar, label_new("Page", "heading"), TRUE);
    GtkWidget *close =
        icon_button_new("window-close-symbolic", "Deselect", G_CALLBACK(deselect), session);
    box_add(bar, widget_with_class(close, "flat"), FALSE);

    GtkWidget *scroller = box_add(panel->widget, gtk_scrolled_window_new(NULL, NULL), TRUE);
    g_object_set(scroller, "hscrollbar-policy", GTK_POLICY_NEVER, NULL);
    GtkWidget *content = column_new();
    gtk_container_add(GTK_CONTAINER(scroller), content);
    panel->facts = box_add(content, fact_grid_new(), FALSE);
    widget_set_name(panel->facts, "Page properties");
    panel->cause_box = box_add(content, make_cause_box(panel), FALSE);

    box_add(box_add(panel->widget, bar_new(), FALSE), label_new("History", "heading"), TRUE);
    panel->table = table_new(
        session, "History", columns,
        &(Rows){.text = text_of, .colour = colour_of, .activated = on_activated, .data = panel});
    gtk_widget_set_size_request(box_add(panel->widget, table_widget(panel->table), FALSE), -1, 150);
    session_watch(session, CHANGE_PAGE | CHANGE_SLOW, on_change, panel);
    return widget_hidden(panel->widget);
}
