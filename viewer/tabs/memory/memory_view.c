/*
 * The tab that says who owns the resident memory, and how small it could be: the sentences of
 * `pagein memory`, above the owners over time and the curve of limits, above the details.
 */
#include "lib/base/quantity.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/tabs/absence.h"
#include "viewer/tabs/memory/details.h"
#include "viewer/tabs/memory/limit_chart.h"
#include "viewer/tabs/memory/owner_chart.h"
#include "viewer/tabs/memory/story_card.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/fitted_split.h"
#include "viewer/widgets/widgets.h"

/* Unless the user moves a divider, the story takes at most this share of the tab's height, */
#define MOST_STORY_SHARE 0.38
/* and the charts take this share of what is left, up to a limit. */
#define CHARTS_SHARE 0.44
#define MOST_CHARTS_HEIGHT 320

typedef struct {
    Session *session;
    Reporter *reporter;
    const MemoryReport *report;
    int percent; /* It is -1 unless a report takes long. */

    GtkWidget *widget;
    GtkWidget *title;
    GtkWidget *hint;
    GtkWidget *to_waste;
    GtkWidget *to_peak;
    GtkWidget *idle_row;
    GtkWidget *idle;
    gboolean has_bad_idle;
    StoryCard *story;
    int story_height;
    int story_width; /* The tab was this wide when `story_height` was measured. */
    OwnerChart *owners;
    LimitChart *limits;
    MemoryDetails *details;
    FittedSplit story_split;
    FittedSplit chart_split;
} MemoryView;

static char *describe_moment(const MemoryView *view)
{
    const MemoryReport *report = view->report;
    if (!report)
        return g_strdup("Memory");
    const Session *session = view->session;
    g_autofree char *time = text_date(session, report->time_ns);
    PgValue size = pg_size(report->bytes[PG_AMOUNT_RESIDENT]);
    if (report->question.at == PG_AT_CHOSEN)
        return pg_value_text(PG_PHRASE("{} resident at {}", size, pg_text(time)));
    gboolean grows = report->is_partial && !session->until_ns;
    gboolean is_part = !g_str_equal(text_whole(session), "the whole run");
    PgValue span = pg_text(session->until_ns ? " of the range"
                           : is_part         ? " of this part of the run"
                           : grows           ? " so far"
                                             : "");
    return pg_value_text(report->question.at == PG_AT_PEAK
                             ? PG_PHRASE("{} resident at the peak{}", size, span)
                         : grows ? PG_PHRASE("{} resident now", size)
                                 : PG_PHRASE("{} resident at the end{}", size, span));
}

static char *make_hint(const MemoryView *view)
{
    if (view->has_bad_idle)
        return g_strdup("Give a time with its unit, such as 30s or 500ms");
    if (view->percent >= 0)
        return g_strdup_printf("Counting… %d%%", view->percent);
    return view->report && !view->session->has_chosen_moment
               ? g_strdup("Click the chart to choose another moment")
               : NULL;
}

static void update_bar(const MemoryView *view)
{
    const MemoryReport *report = view->report;
    label_take_text(view->title, describe_moment(view));
    label_take_text(view->hint, make_hint(view));
    gtk_widget_set_sensitive(view->to_peak, view->session->has_chosen_moment);
    gtk_widget_set_visible(view->to_waste, report && report->waste_time_ns);
    if (!report)
        return;
    gtk_widget_set_visible(view->idle_row, report->curve != NULL);
    g_autofree char *idle = pg_format_time(report->idle_ns);
    if (!report->question.idle_ns)
        gtk_entry_set_placeholder_text(GTK_ENTRY(view->idle), idle);
}

static void on_report(void *data, const MemoryReport *report)
{
    MemoryView *view = data;
    view->report = report;
    update_bar(view);
    story_card_set(view->story, report ? report->story : NULL);
    owner_chart_set(view->owners, report);
    limit_chart_set(view->limits, report);
    memory_details_set(view->details, report);
    fitted_split_ask(&view->story_split, FALSE);
}

static void on_progress(void *data, int percent)
{
    MemoryView *view = data;
    view->percent = percent;
    label_take_text(view->hint, make_hint(view));
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    const MemoryView *view = data;
    if (gtk_widget_get_mapped(view->widget))
        update_bar(view);
}

static char *explain_absence(const Session *session, void *data)
{
    const PgModel *model = session_model(session);
    if (model && pg_run_is_counted(model->header))
        return absence_explain_counting(session, NULL);
    if (model && !pg_run_holds(model->header, PG_FACT(FRAMES)))
        return g_strdup_printf("This run comes from %s, so it does not say what was resident.\n"
                               "To see who owns the memory, record as root:\n\n"
                               "pagein record --native --heap --interval 1s -o FILE -- COMMAND",
                               pg_run_recorder(model->header));
    if (reporter_has_failed(((MemoryView *)data)->reporter))
        return g_strdup("A part of this run could not be kept, so its memory cannot be counted.\n"
                        "Open it with a larger --history, or use `pagein memory`.");
    return NULL;
}

static void go_to_peak(MemoryView *view)
{
    SESSION_LOCK(view->session);
    playhead_forget_choice(view->session);
}

static void go_to_waste(MemoryView *view)
{
    if (view->report && view->report->waste_time_ns)
        playhead_go_to_time(view->session, view->report->waste_time_ns);
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, MemoryView *view)
{
    if (event->keyval != GDK_KEY_p || event->state & (GDK_CONTROL_MASK | GDK_MOD1_MASK))
        return FALSE;
    go_to_peak(view);
    return TRUE;
}

/* The entry shows a time as "2.0 s", so it takes one with a space too. */
static void on_idle(MemoryView *view)
{
    SESSION_LOCK(view->session);
    g_autoptr(GString) text = g_string_new(gtk_entry_get_text(GTK_ENTRY(view->idle)));
    g_string_replace(text, " ", "", 0);
    uint64_t idle_ns = 0;
    view->has_bad_idle = text->len && !(pg_parse_duration_ns(text->str, &idle_ns) && idle_ns);
    widget_set_class(view->idle, GTK_STYLE_CLASS_ERROR, view->has_bad_idle);
    if (!view->has_bad_idle)
        reporter_set_idle(view->reporter, idle_ns);
    update_bar(view);
}

static void on_shown_or_hidden(MemoryView *view)
{
    SESSION_LOCK(view->session);
    reporter_set_active(view->reporter, gtk_widget_get_mapped(view->widget));
    on_change(view, 0);
}

/* The chart must not move away from under the pointer while the user goes from moment to moment. */
static int height_of_story(void *data)
{
    MemoryView *view = data;
    int width = gtk_widget_get_allocated_width(view->widget);
    if (view->report && (view->report->question.at != PG_AT_CHOSEN || width != view->story_width)) {
        view->story_height = story_card_height(view->story);
        view->story_width = width;
    }
    return view->story_height;
}

static int height_of_charts(void *data G_GNUC_UNUSED)
{
    return MOST_CHARTS_HEIGHT;
}

static GtkWidget *make_bar(MemoryView *view)
{
    GtkWidget *bar = widget_with_class(widget_with_class(bar_new(), "tall"), "compact");
    view->title = box_add(bar, label_new(NULL, "heading"), FALSE);
    view->hint = box_add(bar, label_new(NULL, "dim-label"), TRUE);
    g_object_set(view->hint, "xalign", 1.0, "max-width-chars", 1, NULL);
    view->to_waste = text_button_new("Most freed", G_CALLBACK(go_to_waste), view);
    gtk_widget_set_tooltip_text(
        view->to_waste, "Go to the other time, at which freed and pinned memory mattered most");
    box_add(bar, widget_hidden(view->to_waste), FALSE);
    view->to_peak = box_add(bar, text_button_new("Peak", G_CALLBACK(go_to_peak), view), FALSE);
    gtk_widget_set_tooltip_text(view->to_peak, "Go back to the peak (P)");

    view->idle_row = box_add(bar, gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 6), FALSE);
    box_add(view->idle_row, gtk_label_new("Cold after"), FALSE);
    view->idle = box_add(
        view->idle_row,
        g_object_new(GTK_TYPE_ENTRY, "width-chars", 6, "valign", GTK_ALIGN_CENTER, NULL), FALSE);
    widget_set_name(view->idle, "Idle time");
    gtk_widget_set_tooltip_text(
        view->idle, "A page is cold once it has not been accessed for this long, such as 30s. "
                    "Left empty, the time suits the moment.");
    g_signal_connect_swapped(view->idle, "changed", G_CALLBACK(on_idle), view);
    widget_hidden(view->idle_row);
    return bar;
}

/* The owners take two thirds of the width, and their legend takes all of it. */
static GtkWidget *make_charts(const MemoryView *view)
{
    GtkGrid *grid = g_object_new(GTK_TYPE_GRID, "column-homogeneous", TRUE, NULL);
    gtk_grid_attach(grid, owner_chart_widget(view->owners), 0, 0, 2, 1);
    gtk_grid_attach(grid, limit_chart_widget(view->limits), 2, 0, 1, 1);
    gtk_grid_attach(grid, owner_chart_legend(view->owners), 0, 1, 3, 1);
    return GTK_WIDGET(grid);
}

static GtkWidget *make_body(MemoryView *view)
{
    view->chart_split = (FittedSplit){.share = CHARTS_SHARE, .height = height_of_charts};
    view->story_split =
        (FittedSplit){.share = MOST_STORY_SHARE, .height = height_of_story, .data = view};
    GtkWidget *charts = make_charts(view);
    GtkWidget *lower =
        fitted_split_make(&view->chart_split, charts, memory_details_widget(view->details));
    gtk_container_child_set(GTK_CONTAINER(lower), charts, "shrink", FALSE, NULL);
    return fitted_split_make(&view->story_split, story_card_widget(view->story), lower);
}

View memory_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    MemoryView *view = g_new(MemoryView, 1);
    *view = (MemoryView){.session = session,
                         .percent = -1,
                         .widget = column_new(),
                         .story = story_card_new(),
                         .owners = owner_chart_new(session),
                         .limits = limit_chart_new()};
    view->reporter = reporter_new(session, &(ReporterActions){on_report, on_progress, view});
    view->details = memory_details_new(session, view->reporter);
    box_add(view->widget, make_bar(view), FALSE);
    box_add(view->widget, make_body(view), TRUE);
    g_object_connect(view->widget, "swapped-signal-after::map", on_shown_or_hidden, view,
                     "swapped-signal-after::unmap", on_shown_or_hidden, view,
                     "signal::key-press-event", on_key, view, NULL);
    session_watch(session, CHANGE_TIME | CHANGE_SLOW, on_change, view);
    return (View){absence_cover_also(session, view->widget, explain_absence, view),
                  memory_details_search(view->details)};
}
