/* The run as a whole, shown while no page is selected. */
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/model/gaps.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"
#include "viewer/data/parts.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/fact_grid.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    GtkWidget *widget;
    GtkWidget *facts;
    GtkWidget *limitations;
} RunPanel;

static char *printable_bytes(ProtobufCBinaryData bytes)
{
    g_autofree char *text = pg_bytes_dup(bytes);
    return pg_printable(text);
}

static char *describe_start(uint64_t wall_ns)
{
    g_autoptr(GDateTime) time =
        wall_ns ? g_date_time_new_from_unix_local((gint64)(wall_ns / 1000000000)) : NULL;
    return time ? g_date_time_format(time, "%F %T") : NULL;
}

static int show_header(const RunPanel *panel, const Pagein__RunHeader *header)
{
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    int row = 0;
    fact_grid_take(panel->facts, row++, "Command",
                   pg_printable_command((const char *const *)command));
    fact_grid_take(panel->facts, row++, "Label", printable_bytes(header->label));
    fact_grid_take(panel->facts, row++, "Host", printable_bytes(header->host));
    fact_grid_take(panel->facts, row++, "Source", g_strdup(pg_run_recorder(header)));
    fact_grid_take(panel->facts, row++, "Started", describe_start(header->start_wall_ns));

    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(header->n_limitations, 20); i++) {
        g_autofree char *sentence = printable_bytes(header->limitations[i]);
        g_string_append_printf(text, "%s\n\n", sentence);
    }
    if (pg_run_is_counted(header))
        g_string_append(text, "This is a light run: " PG_COUNTING_WORDS ".");
    else if (pg_run_holds(header, PG_FACTS_OF_PAGES))
        g_string_append(text, "Click a page on a map, or an event, to see who brought it in.");
    label_take_text(panel->limitations, g_string_free(text, FALSE));
    return row;
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    static const struct {
        const char *name;
        Pagein__Kind kind;
    } counts[] = {
        {"First touches", PG_KIND(TOUCH)}, {"Written later", PG_KIND(DIRTY)},
        {"Retouches", PG_KIND(RETOUCH)},   {"Minor faults", PG_KIND(MINOR)},
        {"Major faults", PG_KIND(MAJOR)},  {"Swap-ins", PG_KIND(SWAP_IN)},
        {"Swap-outs", PG_KIND(SWAP_OUT)},
    };
    const RunPanel *panel = data;
    const Session *session = panel->session;
    const PgModel *head = session_model(session) ? session->run->head : NULL;
    gtk_widget_set_visible(panel->widget, head && !session->page.kind);
    if (!head)
        return;
    int row = show_header(panel, head->header);
    fact_grid_take(panel->facts, row++, "Length",
                   pg_format_time(MAX(playhead_end_ns(session),
                                      parts_has_later(session) ? head->last_time_ns : 0) -
                                  session->run->origin_ns));
    fact_grid_take(panel->facts, row++, "Counted up to",
                   parts_has_later(session) ? text_date(session, head->time_ns) : NULL);
    fact_grid_take(panel->facts, row++, "Events", pg_format_count(head->event_count));
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        uint64_t count = head->totals[counts[i].kind];
        gboolean is_unsorted =
            counts[i].kind == PG_KIND(MINOR) && pg_run_has_unsorted_faults(head->header);
        fact_grid_take(panel->facts, row++, is_unsorted ? "Faults" : counts[i].name,
                       count ? pg_format_count(count) : NULL);
    }
    fact_grid_take(panel->facts, row, "Lost",
                   head->lost_count ? pg_format_count(head->lost_count) : NULL);
}

GtkWidget *run_panel_new(Session *session)
{
    RunPanel *panel = g_new0(RunPanel, 1);
    panel->session = session;
    panel->widget = gtk_scrolled_window_new(NULL, NULL);
    g_object_set(panel->widget, "hscrollbar-policy", GTK_POLICY_NEVER, NULL);
    GtkWidget *content = column_new();
    gtk_container_add(GTK_CONTAINER(panel->widget), content);
    GtkWidget *bar = box_add(content, widget_with_class(bar_new(), "tall"), FALSE);
    box_add(bar, label_new("Run", "heading"), TRUE);
    panel->facts = box_add(content, fact_grid_new(), FALSE);
    widget_set_name(panel->facts, "Run properties");
    panel->limitations =
        g_object_new(GTK_TYPE_LABEL, "xalign", 0.0, "wrap", TRUE, "wrap-mode", PANGO_WRAP_WORD_CHAR,
                     "max-width-chars", 10, "margin", 10, NULL);
    box_add(content, widget_with_class(panel->limitations, "dim-label"), FALSE);
    session_watch(session, CHANGE_PAGE | CHANGE_SLOW, on_change, panel);
    return widget_hidden(panel->widget);
}
