#include "viewer/screenshot.h"

#include <stdio.h>

#include "lib/base/error.h"
#include "lib/recording/output.h"
#include "viewer/data/comparison.h"
#include "viewer/data/parts.h"

#define POLL_MS 20
#define QUIET_POLLS 3 /* This many quiet polls let the last changes be laid out. */
/* We wait this long for what may never come: a live run's first event, or the list of runs. */
#define PATIENCE_POLLS 100

static cairo_status_t append(void *array, const unsigned char *data, unsigned length)
{
    g_byte_array_append(array, data, length);
    return CAIRO_STATUS_SUCCESS;
}

static gboolean copy_frame(GtkWidget *window G_GNUC_UNUSED, cairo_t *frame, cairo_surface_t *image)
{
    cairo_t *cr = cairo_create(image);
    cairo_set_source_surface(cr, cairo_get_group_target(frame), 0, 0);
    cairo_paint(cr);
    cairo_destroy(cr);
    return FALSE;
}

/*
 * Copies the window's frame from an expose event of our own. gtk_widget_draw() would misplace the
 * titles of lists, and the screen may show another window on top.
 */
static void capture_frame(GtkWidget *window, cairo_surface_t *image)
{
    GdkEvent *event = gdk_event_new(GDK_EXPOSE);
    event->expose.window = g_object_ref(gtk_widget_get_window(window));
    gtk_widget_get_allocation(window, &event->expose.area);
    event->expose.region = cairo_region_create_rectangle(&event->expose.area);
    gulong handler = g_signal_connect_after(window, "draw", G_CALLBACK(copy_frame), image);
    gtk_main_do_event(event);
    g_signal_handler_disconnect(window, handler);
    gdk_event_free(event);
}

GBytes *screenshot_take(GtkWidget *window)
{
    int scale = gtk_widget_get_scale_factor(window);
    gtk_container_check_resize(GTK_CONTAINER(window));
    cairo_surface_t *image = cairo_image_surface_create(
        CAIRO_FORMAT_RGB24, scale * gtk_widget_get_allocated_width(window),
        scale * gtk_widget_get_allocated_height(window));
    cairo_surface_set_device_scale(image, scale, scale);
    capture_frame(window, image);
    GByteArray *png = g_byte_array_new();
    cairo_surface_write_to_png_stream(image, append, png);
    cairo_surface_destroy(image);
    return g_byte_array_free_to_bytes(png);
}

gboolean screenshot_save(GBytes *picture, const char *path, GError **error)
{
    size_t size_bytes;
    const void *data = g_bytes_get_data(picture, &size_bytes);
    g_auto(PgOutput) output = {0};
    if (!pg_output_open(&output, path, error))
        return FALSE;
    fwrite(data, 1, size_bytes, output.stream);
    return pg_output_commit(&output, error);
}

typedef struct {
    Session *session;
    guint polls; /* This counts the polls since the run caught up. */
    guint quiet_polls;
    gboolean is_done;
} Wait;

/* Returns whether the run has come as far as it will be shown. A live run is held there. */
static gboolean settle(Wait *wait)
{
    Session *session = wait->session;
    SESSION_LOCK(session);
    const Run *run = session->run;
    if (!run || run->state == RUN_FAILED || run->state == RUN_COMPLETE || run->is_held)
        return !run || !run->head || session_model(session);
    if (run->state == RUN_FULL && session->following && !parts_problem(session))
        return FALSE; /* The newest part is about to take this part's place. */
    wait->polls = run->caught_up || run->state == RUN_RECONNECTING ? wait->polls + 1 : 0;
    if (session_model(session) &&
        (wait->polls > PATIENCE_POLLS || (run->caught_up && run->head->event_count)))
        session_hold(session);
    /* This is true if the collector left before any run came. */
    return !run->head && wait->polls > PATIENCE_POLLS;
}

static gboolean poll_session(void *data)
{
    Wait *wait = data;
    gboolean is_quiet = settle(wait) && !session_is_busy(wait->session);
    wait->quiet_polls = is_quiet ? wait->quiet_polls + 1 : 0;
    gboolean awaits_runs = wait->session->awaits_runs && wait->session->names;
    wait->is_done = wait->quiet_polls > (awaits_runs ? PATIENCE_POLLS : QUIET_POLLS);
    return !wait->is_done;
}

gboolean screenshot_when_ready(GtkWidget *window, Session *session, const char *path,
                               GError **error)
{
    Wait wait = {.session = session};
    g_timeout_add_full(G_PRIORITY_LOW, POLL_MS, poll_session, &wait, NULL);
    while (!wait.is_done)
        g_main_context_iteration(NULL, TRUE);
    const Run *run = session->run;
    if (!run || run->head) {
        g_autoptr(GBytes) picture = screenshot_take(window);
        if (!screenshot_save(picture, path, error))
            return FALSE;
    }
    SESSION_LOCK(session);
    if (run && !run->head && !run->error)
        return pg_fail(error, PG_ERROR_NETWORK,
                       "cannot read %s: the collector went away before a run began", run->source);
    if (run && run->damage)
        pg_say("%s", run->damage);
    const Difference *difference = comparison_difference(session);
    const GError *failure = run && run->error ? run->error : difference ? difference->error : NULL;
    if (failure)
        g_propagate_error(error, g_error_copy(failure));
    return !failure;
}
