/* The tab that lists the files that a run used, and shows which parts of one, and who used it. */
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/analysis/footprint/footprint.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "viewer/data/side_analyses.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/canvas.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

#define MARGIN 8
#define STRIP_HEIGHT 56
#define USERS_HEIGHT 120

enum {
    SIZE,
    TOUCHED,
    READ,
    WRITTEN,
    USES,
    PATH
};

static const Column columns[] = {
    {"Size", 84, COLUMN_NUMBER},
    {"Touched", 74, COLUMN_NUMBER},
    {"Read", 84, COLUMN_NUMBER},
    {"Written", 84, COLUMN_NUMBER},
    {"Uses", 110, 0},
    {"Path", 150, COLUMN_WIDE | COLUMN_PATH},
    {NULL, 0, 0},
};

static const Column user_columns[] = {{"Process", 150, 0},
                                      {"Uses", 170, 0},
                                      {"Asked for", 150, COLUMN_WIDE | COLUMN_PATH},
                                      {NULL, 0, 0}};

typedef struct {
    Session *session;
    SideReplay *replay;
    const UsedFiles *files; /* This is NULL until the analysis has answered. */
    GPtrArray *rows;        /* These are the PgUsedPaths that are asked for, in the chosen order. */
    guint order;
    char *chosen_path; /* The choice is kept as a path, since a live run's rows are replaced. */
    const PgUsedPath *chosen;
    GtkWidget *widget, *title, *gaps, *all, *search, *strip;
    Table *table, *users;
} FilesView;

/* Returns a file's figure in a column, or -1 if it has none. */
static double figure_of(const PgUsedPath *used, guint column)
{
    double size_bytes = S_ISREG(used->mode) ? (double)pg_used_path_size(used) : -1;
    if (column == TOUCHED)
        return used->knows_touches && size_bytes > 0 ? (double)used->touched_bytes / size_bytes
                                                     : -1;
    uint64_t io_bytes = column == READ ? used->read_bytes : used->written_bytes;
    return column == SIZE ? size_bytes : io_bytes ? (double)io_bytes : -1;
}

static char *text_of(void *data, guint row, guint column)
{
    const PgUsedPath *used = ((FilesView *)data)->rows->pdata[row];
    if (column == USES)
        return pg_footprint_describe_uses(used->uses);
    if (column == PATH) {
        g_autofree char *path = g_strconcat(used->path, S_ISDIR(used->mode) ? "/" : "",
                                            used->target ? " → " : NULL, used->target, NULL);
        return pg_printable(path);
    }
    double figure = figure_of(used, column);
    return figure < 0          ? NULL
           : column == TOUCHED ? pg_format_share(figure)
                               : pg_format_size((uint64_t)figure);
}

static char *user_text_of(void *data, guint row, guint column)
{
    const PgPathUser *user = &((FilesView *)data)->chosen->users[row];
    g_autofree char *text = column == 0   ? g_strdup_printf("%s %u", user->program, user->pid)
                            : column == 1 ? pg_footprint_describe_uses(user->uses)
                                          : g_strdup(user->asked);
    return text ? pg_printable(text) : NULL;
}

static void draw_ranges(const Canvas *canvas, const PgRanges *ranges, double size_bytes,
                        Colour colour, int top)
{
    double scale = (canvas->width - 2 * MARGIN) / size_bytes;
    double drawn = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        double start = MAX(floor(MIN((double)ranges->all[i].start, size_bytes) * scale), drawn);
        double end = ceil(MIN((double)ranges->all[i].end, size_bytes) * scale);
        if (end > start)
            canvas_box(canvas, colour, MARGIN + start, top, end - start,
                       canvas->height - top - MARGIN);
        drawn = MAX(drawn, end);
    }
}

static gboolean on_draw(GtkWidget *area, cairo_t *cr, FilesView *view)
{
    g_auto(Canvas) canvas = canvas_begin(area, cr);
    const PgUsedPath *used = view->chosen;
    if (!used)
        return TRUE;
    const Colour *tones = canvas.palette->tones;
    double size_bytes = figure_of(used, SIZE);
    gboolean has_strip = size_bytes > 0 && (used->knows_touches || used->faulted_bytes);
    g_autofree char *name = pg_printable(used->path);
    g_autofree char *part =
        pg_format_size(used->knows_touches ? used->touched_bytes : used->faulted_bytes);
    g_autofree char *whole = pg_format_size(pg_used_path_size(used));
    g_autofree char *caption =
        has_strip ? g_strdup_printf("%s of %s %s: %s", part, whole,
                                    used->knows_touches ? "touched" : "faulted in", name)
                  : NULL;
    int width = canvas.width - 2 * MARGIN, top = canvas.line_height + MARGIN;
    canvas_text(&canvas, tones[TONE_TEXT], MARGIN, MARGIN / 2.0, width, caption ? caption : name);
    if (has_strip) {
        canvas_box(&canvas, tones[TONE_EMPTY], MARGIN, top, width, canvas.height - top - MARGIN);
        draw_ranges(&canvas, used->knows_touches ? &used->touched : &used->faulted, size_bytes,
                    tones[used->knows_touches ? TONE_READ : TONE_MINOR], top);
    }
    return TRUE;
}

static void choose(FilesView *view, guint row)
{
    view->chosen = row < view->rows->len ? view->rows->pdata[row] : NULL;
    table_set_count(view->users, view->chosen ? view->chosen->user_count : 0);
    gtk_widget_queue_draw(view->strip);
}

static void on_chosen(void *data, guint row)
{
    FilesView *view = data;
    choose(view, row);
    g_free(view->chosen_path);
    view->chosen_path = view->chosen ? g_strdup(view->chosen->path) : NULL;
}

/* The sort is stable, so equal rows keep the order of their paths. */
static int compare_rows(const void *left, const void *right, void *data)
{
    const PgUsedPath *a = *(PgUsedPath *const *)left, *b = *(PgUsedPath *const *)right;
    guint order = ((const FilesView *)data)->order;
    if (order == USES)
        return g_bit_nth_lsf(a->uses, -1) - g_bit_nth_lsf(b->uses, -1);
    return (figure_of(a, order) < figure_of(b, order)) -
           (figure_of(a, order) > figure_of(b, order));
}

static void describe(const FilesView *view)
{
    uint64_t count = 0, size_bytes = 0;
    for (guint i = 0; i < view->rows->len; i++) {
        const PgUsedPath *used = view->rows->pdata[i];
        if (used->need == PG_NEED_WHOLE && S_ISREG(used->mode)) {
            count++;
            size_bytes += pg_used_path_size(used);
        }
    }
    g_autofree char *files = pg_format_count(count);
    g_autofree char *size = pg_format_size(size_bytes);
    label_take_text(view->title, view->files ? g_strdup_printf("%s file%s of %s needed", files,
                                                               count == 1 ? "" : "s", size)
                                             : NULL);
    g_autoptr(GString) gaps = g_string_new(NULL);
    for (guint i = 0; view->files && i < view->files->footprint->gaps->len; i++)
        g_string_append_printf(gaps, "%s%s", i ? "; " : "Files may be missing: ",
                               (const char *)view->files->footprint->gaps->pdata[i]);
    label_take_text(view->gaps, pg_printable(gaps->str));
    gtk_widget_set_visible(view->gaps, gaps->len > 0);
}

static void update(FilesView *view)
{
    SESSION_LOCK(view->session);
    const char *search = gtk_entry_get_text(GTK_ENTRY(view->search));
    gboolean all = gtk_toggle_button_get_active(GTK_TOGGLE_BUTTON(view->all));
    g_ptr_array_set_size(view->rows, 0);
    for (guint i = 0; view->files && i < view->files->paths->len; i++) {
        PgUsedPath *used = view->files->paths->pdata[i];
        if ((all || used->need == PG_NEED_WHOLE) && strcasestr(used->path, search))
            g_ptr_array_add(view->rows, used);
    }
    if (view->order != PATH)
        g_ptr_array_sort_with_data(view->rows, compare_rows, view);
    guint row = 0;
    for (guint i = 0; view->chosen_path && i < view->rows->len; i++)
        if (strcmp(((PgUsedPath *)view->rows->pdata[i])->path, view->chosen_path) == 0)
            row = i;
    table_set_count(view->table, view->rows->len);
    table_mark(view->table, view->rows->len ? row : G_MAXUINT);
    choose(view, row);
    describe(view);
}

static void on_result(void *data, void *files)
{
    ((FilesView *)data)->files = files;
    update(data);
}

static void on_sort(void *data, guint column)
{
    ((FilesView *)data)->order = column;
    update(data);
}

static void on_shown_or_hidden(FilesView *view)
{
    side_replay_use(view->replay, gtk_widget_get_mapped(view->widget));
}

View files_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    FilesView *view = g_new0(FilesView, 1);
    *view = (FilesView){.session = session, .rows = g_ptr_array_new(), .widget = column_new()};
    GtkWidget *bar = box_add(view->widget, bar_new(), FALSE);
    view->title = box_add(bar, label_new(NULL, "heading"), TRUE);
    view->all = box_add(bar, gtk_check_button_new_with_label("All paths"), FALSE);
    gtk_widget_set_tooltip_text(view->all, "Also failed look-ups, what the run created, folders on "
                                           "the way, listed names, and the kernel's files");
    view->search = box_add(bar, gtk_search_entry_new(), FALSE);
    g_object_set(view->search, "placeholder-text", "Search", "width-chars", 16, NULL);
    widget_set_name(view->search, "Search files");
    view->gaps = box_add(view->widget, widget_hidden(legend_new()), FALSE);
    g_object_set(view->gaps, "margin", MARGIN, NULL);

    view->table =
        table_new(session, "Used files", columns,
                  &(Rows){.text = text_of, .chosen = on_chosen, .sort = on_sort, .data = view});
    view->users = table_new(session, "Users of the file", user_columns,
                            &(Rows){.text = user_text_of, .data = view});
    GtkWidget *details = column_new();
    view->strip = box_add(details, gtk_drawing_area_new(), FALSE);
    widget_set_name(view->strip, "Touched parts of the file");
    gtk_widget_set_size_request(view->strip, -1, STRIP_HEIGHT);
    gtk_widget_set_size_request(box_add(details, table_widget(view->users), TRUE), -1,
                                USERS_HEIGHT);
    GtkWidget *split = box_add(view->widget, gtk_paned_new(GTK_ORIENTATION_VERTICAL), TRUE);
    gtk_paned_pack1(GTK_PANED(split), table_widget(view->table), TRUE, FALSE);
    gtk_paned_pack2(GTK_PANED(split), details, FALSE, FALSE);
    view->replay = side_replay_new(session, &used_files_analysis, on_result, view);

    g_signal_connect(view->strip, "draw", G_CALLBACK(on_draw), view);
    g_signal_connect_swapped(view->search, "search-changed", G_CALLBACK(update), view);
    g_signal_connect_swapped(view->all, "toggled", G_CALLBACK(update), view);
    g_object_connect(view->widget, "swapped-signal-after::map", on_shown_or_hidden, view,
                     "swapped-signal-after::unmap", on_shown_or_hidden, view, NULL);
    return (View){view->widget, view->search};
}
