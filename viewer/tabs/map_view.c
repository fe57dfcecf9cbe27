/* The tab of a map: its title, controls and legend around a map area. */
#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "viewer/data/page.h"
#include "viewer/data/text.h"
#include "viewer/tabs/absence.h"
#include "viewer/tabs/map_area.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    PlaceKind kind;
    MapArea *area;
    GtkWidget *widget;
    GtkWidget *title;
    GtkWidget *scale;
    GtkWidget *colouring;
    GtkWidget *notice;
    GtkWidget *legend;
    uint32_t space; /* A virtual map shows this space when no process is chosen. */
    /* The colourings are named for a run with faults, or without. It is -1 at first. */
    int has_faults;
} MapView;

/*
 * Returns the space to show, which is that of the selected page if there is one. Otherwise it is
 * that of the busiest process, once that is well ahead of the one that is shown now.
 */
static uint32_t choose_space(const MapView *view, const PgModel *model)
{
    if (view->session->page.kind == PLACE_PAGE)
        return view->session->page.owner;
    const PgProcess *present = pg_model_process(model, view->space);
    const PgProcess *best = present;
    double best_score = -1;
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        const uint64_t *events = process->totals;
        double score =
            (double)(events[PG_KIND(TOUCH)] + events[PG_KIND(MINOR)] + events[PG_KIND(MAJOR)]);
        gboolean at_rest = view->session->following && view->session->run->state >= RUN_COMPLETE;
        score = (score + process->page_order / 1e3) * (process == present && !at_rest ? 2 : 1) *
                (process->ended && !at_rest ? 0.01 : 1);
        if (score > best_score) {
            best_score = score;
            best = process;
        }
    }
    return best ? best->space : 0;
}

static char *describe_process(const Session *session, const PgProcess *process)
{
    const uint64_t *pages = process->pages_by_state;
    unsigned page_shift = session->run->head->page_shift;
    g_autofree char *name = text_process(session, process->space);
    if (!session_has_faults(session)) {
        g_autofree char *count = pg_format_count(pages[PG_PAGE_TOUCHED]);
        return g_strdup_printf("%s · %s %s touched", name, count,
                               pages[PG_PAGE_TOUCHED] == 1 ? "page" : "pages");
    }
    g_autofree char *resident = pg_format_size(pages[PG_PAGE_RESIDENT] << page_shift);
    g_autofree char *swapped = pg_format_size(pages[PG_PAGE_SWAPPED] << page_shift);
    return g_strdup_printf(
        "%s · %s%s%s%s", name, resident, pages[PG_PAGE_SWAPPED] ? " + " : " resident",
        pages[PG_PAGE_SWAPPED] ? swapped : "", pages[PG_PAGE_SWAPPED] ? " in swap" : "");
}

static char *make_title(const MapView *view, const PgModel *model)
{
    const PgFilter *filter = view->session->filter;
    if (view->kind != PLACE_PAGE)
        return g_strdup(view->kind == PLACE_FRAME ? "The machine’s frames" : "Swap slots");
    if (filter && filter->spaces->len > 1)
        return g_strdup_printf("%u processes", filter->spaces->len);
    const PgProcess *process =
        pg_model_process(model, filter ? g_array_index(filter->spaces, uint32_t, 0) : view->space);
    return process ? describe_process(view->session, process) : NULL;
}

static const char *explain_emptiness(const MapView *view, const PgModel *model)
{
    if (view->kind == PLACE_PAGE)
        return "No process has any pages at this moment.";
    if (!pg_run_holds(model->header, PG_FACT(FRAMES)))
        return view->kind == PLACE_FRAME
                   ? "This run says nothing of physical frames. To record them, run as root\n\n"
                     "pagein-probe -o FILE -- COMMAND"
                   : "This run says nothing of swap. To record it, run as root\n\n"
                     "pagein-probe -o FILE --all";
    return view->kind == PLACE_FRAME
               ? "No frames are known at this moment. To see what this kernel can record, run\n\n"
                 "pagein-probe --check"
               : "The machine had no swap device. Add one with swapon, and record with\n\n"
                 "pagein-probe -o FILE --all";
}

static void name_colourings(MapView *view, gboolean has_faults)
{
    if (view->has_faults == has_faults)
        return;
    view->has_faults = has_faults;
    const char *names[] = {"State", "Access", "Process", "Order",
                           has_faults ? "Fault count" : "Touch count"};
    gtk_combo_box_text_remove_all(GTK_COMBO_BOX_TEXT(view->colouring));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        gtk_combo_box_text_append_text(GTK_COMBO_BOX_TEXT(view->colouring), names[i]);
    if (view->kind == PLACE_PAGE)
        gtk_combo_box_text_append_text(GTK_COMBO_BOX_TEXT(view->colouring), "2 MiB density");
    gtk_combo_box_set_active(GTK_COMBO_BOX(view->colouring),
                             has_faults ? COLOUR_BY_STATE : COLOUR_BY_ACCESS);
}

static void update_spaces(MapView *view, const PgModel *model)
{
    if (view->kind != PLACE_PAGE || !model)
        return;
    view->space = choose_space(view, model);
    PgFilter *filter = view->session->filter;
    map_area_set_spaces(view->area,
                        filter ? pg_filter_ref(filter) : pg_filter_of_spaces(&view->space, 1));
}

static void update(void *data)
{
    MapView *view = data;
    SESSION_LOCK(view->session);
    if (!gtk_widget_get_mapped(view->widget))
        return;
    const PgModel *model = session_model(view->session);
    name_colourings(view, session_has_faults(view->session));
    update_spaces(view, model);
    char *reason = !model || view->kind == PLACE_PAGE ? absence_explain(view->session) : NULL;
    reason = reason ?: absence_explain_counting(view->session, NULL);
    if (!reason && model && map_area_is_empty(view->area))
        reason = g_strdup(explain_emptiness(view, model));
    gboolean is_empty = reason || !model;
    label_take_text(view->notice, reason);
    gtk_widget_set_visible(view->notice, is_empty);
    label_take_text(view->title, is_empty ? NULL : make_title(view, model));

    uint64_t cell_pages = is_empty ? 1 : map_area_cell_pages(view->area);
    g_autofree char *size = is_empty ? NULL : pg_format_size(cell_pages << model->page_shift);
    label_take_text(view->scale, size ? g_strdup_printf("1 cell = %s", size) : NULL);

    int colouring = gtk_combo_box_get_active(GTK_COMBO_BOX(view->colouring));
    Colourist colourist = {view->session, model, palette_of(view->widget), MAX(colouring, 0), NULL};
    g_autoptr(GString) markup = is_empty ? g_string_new(NULL) : map_legend(&colourist, view->kind);
    legend_set(view->legend, markup);
}

static void on_change(void *data, Change changes)
{
    MapView *view = data;
    if (changes & CHANGE_RUN)
        view->space = 0;
    if (changes & (CHANGE_SLOW | CHANGE_PAGE | CHANGE_FILTER) ||
        gtk_widget_get_visible(view->notice))
        update(view);
}

static void on_colouring(GtkComboBox *box, MapView *view)
{
    if (gtk_combo_box_get_active(box) < 0)
        return;
    map_area_set_colouring(view->area, gtk_combo_box_get_active(box));
    update(view);
}

/*
 * Returns the space or the swap device that a typed address or number refers to, since a map could
 * show several.
 */
static uint32_t default_owner(const MapView *view, const PgModel *model)
{
    const Session *session = view->session;
    if (view->kind == PLACE_PAGE)
        return session->filter && !pg_filter_takes_space(session->filter, view->space)
                   ? g_array_index(session->filter->spaces, uint32_t, 0)
                   : view->space;
    Place selected = place_in(model, session->page, view->kind);
    for (uint32_t device = 0; view->kind == PLACE_SLOT && device < PG_MAX_SWAP_DEVICES; device++)
        if (!selected.kind && model->memory.swap[device].table)
            return device;
    return selected.owner;
}

static void on_go_to(GtkEntry *entry, MapView *view)
{
    SESSION_LOCK(view->session);
    const PgModel *model = session_model(view->session);
    g_autofree char *text = g_strstrip(g_ascii_strdown(gtk_entry_get_text(entry), -1));
    gboolean has_prefix = g_str_has_prefix(text, "0x");
    guint base = has_prefix || view->kind != PLACE_SLOT ? 16 : 10;
    guint64 number;
    gboolean is_valid = g_ascii_string_to_unsigned(text + (has_prefix ? 2 : 0), base, 0,
                                                   G_MAXUINT64, &number, NULL);
    gtk_entry_set_icon_from_icon_name(entry, GTK_ENTRY_ICON_SECONDARY,
                                      is_valid ? NULL : "dialog-warning-symbolic");
    if (!is_valid)
        gtk_entry_set_icon_tooltip_text(entry, GTK_ENTRY_ICON_SECONDARY,
                                        base == 16 ? "Not a hexadecimal number" : "Not a number");
    if (!is_valid || !model)
        return;
    uint64_t index = view->kind == PLACE_PAGE ? number >> model->page_shift : number;
    session_select(view->session, (Place){view->kind, default_owner(view, model), index});
    map_area_grab_focus(view->area);
}

static GtkWidget *add_controls(MapView *view, GtkWidget *bar)
{
    static const char *const prompts[] = {NULL, "Go to address", "Go to frame", "Go to slot"};
    view->title = box_add(bar, label_new(NULL, "heading"), TRUE);
    GtkWidget *entry = g_object_new(GTK_TYPE_ENTRY, "placeholder-text", prompts[view->kind],
                                    "width-chars", 14, NULL);
    widget_set_name(box_add(bar, entry, FALSE), prompts[view->kind]);
    g_signal_connect(entry, "activate", G_CALLBACK(on_go_to), view);

    view->colouring = box_add(bar, gtk_combo_box_text_new(), FALSE);
    widget_set_name(view->colouring, "Colour by");
    gtk_widget_set_tooltip_text(view->colouring, "Colour by");
    g_signal_connect(view->colouring, "changed", G_CALLBACK(on_colouring), view);

    GtkWidget *zoom = box_add(bar, gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0), FALSE);
    widget_with_class(zoom, "linked");
    box_add(
        zoom,
        icon_button_new("zoom-out-symbolic", "Zoom out", G_CALLBACK(map_area_zoom_out), view->area),
        FALSE);
    box_add(zoom,
            icon_button_new("zoom-fit-best-symbolic", "Fit", G_CALLBACK(map_area_fit), view->area),
            FALSE);
    box_add(
        zoom,
        icon_button_new("zoom-in-symbolic", "Zoom in", G_CALLBACK(map_area_zoom_in), view->area),
        FALSE);
    return entry;
}

static View map_view_new(Session *session, PlaceKind kind, const char *name)
{
    MapView *view = g_new0(MapView, 1);
    *view = (MapView){.session = session, .kind = kind, .widget = column_new(), .has_faults = -1};
    view->area = map_area_new(session, kind, name, update, view);
    GtkWidget *entry = add_controls(view, box_add(view->widget, bar_new(), FALSE));

    GtkWidget *overlay = box_add(view->widget, gtk_overlay_new(), TRUE);
    gtk_container_add(GTK_CONTAINER(overlay), map_area_widget(view->area));
    view->notice = absence_notice_new(overlay);

    GtkWidget *footer = box_add(view->widget, bar_new(), FALSE);
    view->legend = box_add(footer, legend_new(), TRUE);
    view->scale = box_add(footer, widget_with_class(gtk_label_new(NULL), "legend"), FALSE);
    gtk_widget_set_valign(widget_with_class(view->scale, "dim-label"), GTK_ALIGN_END);

    g_signal_connect_data(view->widget, "map", G_CALLBACK(update), view, NULL,
                          G_CONNECT_SWAPPED | G_CONNECT_AFTER);
    session_watch(session, CHANGE_SLOW | CHANGE_PAGE | CHANGE_FILTER | CHANGE_DATA, on_change,
                  view);
    return (View){view->widget, entry};
}

View virtual_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    return map_view_new(session, PLACE_PAGE, "Virtual map");
}

View physical_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    return map_view_new(session, PLACE_FRAME, "Physical map");
}

View swap_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    return map_view_new(session, PLACE_SLOT, "Swap map");
}
