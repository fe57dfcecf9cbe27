/* The tab that shows each file's wasted code, and its pages before and after ordering. */
#include <math.h>

#include "lib/analysis/order/layout.h"
#include "lib/analysis/order/waste.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "lib/report/value.h"
#include "viewer/data/side_analyses.h"
#include "viewer/data/text.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/canvas.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

#define MARGIN 8
#define LARGEST_CELL 22
#define SMALLEST_CELL 3
#define TABLE_HEIGHT 200

enum {
    WASTED,
    SHARE,
    USED,
    BEFORE,
    AFTER,
    FILE_NAME
};

static const Column columns[] = {
    {"Wasted", 84, COLUMN_NUMBER},
    {"Share", 62, COLUMN_NUMBER},
    {"Ran", 84, COLUMN_NUMBER},
    {"Pages", 68, COLUMN_NUMBER},
    {"Ordered", 72, COLUMN_NUMBER},
    {"File", 150, COLUMN_WIDE},
    {NULL, 0, 0},
};

typedef struct {
    Session *session;
    SideReplay *replay;
    const GPtrArray *files; /* PgWaste; NULL until the analysis has answered */
    GtkWidget *widget;
    GtkWidget *title;
    GtkWidget *area;
    GtkWidget *legend;
    Table *table;
    char *chosen; /* The choice is kept as a path, since a live run's rows change places. */
    guint row;
} LayoutView;

typedef struct {
    uint64_t first_page;
    uint64_t pages_per_cell;
    uint64_t cell_count;
    int cell;
    int columns;
} Grid;

static char *text_of(void *data, guint row, guint column)
{
    const PgWaste *waste = ((LayoutView *)data)->files->pdata[row];
    switch (column) {
    case WASTED:
        return pg_format_size(waste->wasted_bytes);
    case SHARE:
        return pg_value_text(
            pg_share(waste->wasted_bytes, waste->wasted_bytes + waste->used_bytes));
    case USED:
        return pg_format_size(waste->used_bytes);
    case BEFORE:
        return pg_format_count(waste->before->len);
    case AFTER:
        return pg_format_count(waste->after->len);
    default:
        return pg_printable(waste->path);
    }
}

/*
 * Returns the grid with the largest cells that let all the code fit. If even the smallest cells do
 * not fit, each stands for several pages.
 */
static Grid fit_grid(PgSpan code, int width, int height)
{
    Grid grid = {.first_page = code.address / PG_LAYOUT_PAGE_BYTES};
    uint64_t page_count =
        (code.address + code.size_bytes - 1) / PG_LAYOUT_PAGE_BYTES + 1 - grid.first_page;
    uint64_t room = 0;
    for (grid.cell = LARGEST_CELL + 1; room < page_count && grid.cell > SMALLEST_CELL;) {
        grid.cell--;
        grid.columns = MAX(width / grid.cell, 1);
        room = (uint64_t)grid.columns * MAX(height / grid.cell, 1);
    }
    grid.pages_per_cell = (page_count + room - 1) / room;
    grid.cell_count = (page_count + grid.pages_per_cell - 1) / grid.pages_per_cell;
    return grid;
}

static void draw_pages(const Canvas *canvas, const Grid *grid, const GArray *pages, int top)
{
    const Colour *tones = canvas->palette->tones;
    const PgUsedPage *all = (const PgUsedPage *)pages->data;
    int side = grid->cell > 4 ? grid->cell - 1 : grid->cell;
    for (uint64_t cell = 0, next = 0; cell < grid->cell_count; cell++) {
        uint64_t touched_bytes = 0;
        uint64_t used_bytes = 0;
        for (uint64_t end = grid->first_page + (cell + 1) * grid->pages_per_cell;
             next < pages->len && all[next].index < end; next++) {
            touched_bytes += PG_LAYOUT_PAGE_BYTES;
            used_bytes += all[next].used_bytes;
        }
        int x = MARGIN + (int)(cell % grid->columns) * grid->cell;
        int y = top + (int)(cell / grid->columns) * grid->cell;
        canvas_box(canvas, tones[touched_bytes ? TONE_WRITE : TONE_EMPTY], x, y, side, side);
        if (!touched_bytes)
            continue;
        double filled = round(side * (double)used_bytes / (double)touched_bytes);
        canvas_box(canvas, tones[TONE_EXEC], x, y + side - filled, side, filled);
    }
}

static void draw_half(const Canvas *canvas, const PgWaste *waste, gboolean after)
{
    int top = after * canvas->height / 2 + MARGIN;
    int width = canvas->width - 2 * MARGIN;
    Grid grid = fit_grid(waste->code, width, canvas->height / 2 - canvas->line_height - 2 * MARGIN);
    const GArray *pages = after ? waste->after : waste->before;
    g_autofree char *name = pg_printable_basename(waste->path);
    g_autofree char *count = pg_format_count(pages->len);
    g_autofree char *wasted =
        pg_format_size((uint64_t)pages->len * PG_LAYOUT_PAGE_BYTES - waste->used_bytes);
    g_autoptr(GString) caption = g_string_new(NULL);
    g_string_printf(caption, "%s %s: %s pages touched, %s wasted", name,
                    after ? "with its named functions in order, predicted" : "as linked", count,
                    wasted);
    if (grid.pages_per_cell > 1)
        g_string_append_printf(caption, " (%" G_GUINT64_FORMAT " pages a square)",
                               grid.pages_per_cell);
    canvas_text(canvas, canvas->palette->tones[TONE_TEXT], MARGIN, top, width, caption->str);
    draw_pages(canvas, &grid, pages, top + canvas->line_height + MARGIN / 2);
}

static gboolean on_draw(GtkWidget *area, cairo_t *cr, LayoutView *view)
{
    g_auto(Canvas) canvas = canvas_begin(area, cr);
    const GPtrArray *files = view->files;
    for (int after = 0; files && view->row < files->len && after < 2; after++)
        draw_half(&canvas, files->pdata[view->row], after);
    return TRUE;
}

static void set_legend(LayoutView *view)
{
    const Colour *tones = palette_of(view->widget)->tones;
    g_autoptr(GString) markup = g_string_new(NULL);
    legend_append(markup, tones[TONE_EXEC], "ran");
    legend_append(markup, tones[TONE_WRITE], "wasted: on a touched page, but never ran");
    legend_append(markup, tones[TONE_EMPTY], "not touched");
    legend_set(view->legend, markup);
}

static char *make_title(const LayoutView *view, uint64_t wasted_bytes)
{
    const Session *session = view->session;
    if (!view->files->len)
        return g_strdup(session->filter
                            ? "This run does not say which code ran in the chosen processes."
                            : "This run does not say which code ran. Make one with pagein record, "
                              "without --native.");
    g_autofree char *size = pg_format_size(wasted_bytes);
    if (pg_run_holds(session->run->head->header, PG_FACT(FUNCTION_STARTS)))
        return g_strdup_printf(
            "Roughly %s of code wasted: a function counts whole, or as one byte if unnamed", size);
    return g_strdup_printf("%s of code wasted over %s", size, text_whole(session));
}

static void update(void *data, void *result)
{
    LayoutView *view = data;
    const GPtrArray *files = view->files = result;
    uint64_t wasted_bytes = 0;
    view->row = 0;
    for (guint i = 0; files && i < files->len; i++) {
        const PgWaste *waste = files->pdata[i];
        wasted_bytes += waste->wasted_bytes;
        if (g_strcmp0(waste->path, view->chosen) == 0)
            view->row = i;
    }
    label_take_text(view->title, files ? make_title(view, wasted_bytes) : NULL);
    table_set_count(view->table, files ? files->len : 0);
    table_mark(view->table, files && files->len ? view->row : G_MAXUINT);
    gtk_widget_queue_draw(view->area);
}

static void on_chosen(void *data, guint row)
{
    LayoutView *view = data;
    g_free(view->chosen);
    view->chosen = g_strdup(((PgWaste *)view->files->pdata[row])->path);
    view->row = row;
    gtk_widget_queue_draw(view->area);
}

static void on_shown_or_hidden(LayoutView *view)
{
    set_legend(view);
    side_replay_use(view->replay, gtk_widget_get_mapped(view->widget));
}

View layout_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    LayoutView *view = g_new0(LayoutView, 1);
    view->session = session;
    view->widget = column_new();
    view->title =
        box_add(box_add(view->widget, bar_new(), FALSE), label_new(NULL, "heading"), TRUE);
    view->table = table_new(session, "Wasted code", columns,
                            &(Rows){.text = text_of, .chosen = on_chosen, .data = view});
    view->area = gtk_drawing_area_new();
    widget_set_name(view->area, "Layout before and after");
    GtkWidget *split = box_add(view->widget, gtk_paned_new(GTK_ORIENTATION_VERTICAL), TRUE);
    gtk_paned_pack1(GTK_PANED(split), table_widget(view->table), FALSE, FALSE);
    gtk_paned_pack2(GTK_PANED(split), view->area, TRUE, FALSE);
    gtk_paned_set_position(GTK_PANED(split), TABLE_HEIGHT);
    view->legend = box_add(box_add(view->widget, bar_new(), FALSE), legend_new(), TRUE);
    view->replay = side_replay_new(session, &wastes_analysis, update, view);

    g_signal_connect(view->area, "draw", G_CALLBACK(on_draw), view);
    g_object_connect(view->widget, "swapped-signal-after::map", on_shown_or_hidden, view,
                     "swapped-signal-after::unmap", on_shown_or_hidden, view,
                     "swapped-signal-after::style-updated", set_legend, view, NULL);
    return (View){view->widget, NULL};
}
