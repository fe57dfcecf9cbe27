/*
 * Times the viewer's own window from inside, and prints JSON:
 *     viewer_drive open|frames|jumps|live SOURCE
 * Input goes in as GDK events, and a frame ends when the X server has drawn it.
 */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "viewer/data/playhead.h"
#include "viewer/window.h"

#define FRAMES 200
#define INPUT_PERIOD_US 50000

typedef struct {
    Session *session;
    Window *window;
    GtkWidget *map;
    guint frame_count;
    gint64 frame_start_us;
    gint64 frame_us;
    gboolean frame_had_events;
} Driver;

static void on_frame_start(Driver *driver)
{
    driver->frame_start_us = g_get_monotonic_time();
}

static void on_frame_end(Driver *driver)
{
    gdk_display_sync(gdk_display_get_default());
    driver->frame_us = g_get_monotonic_time() - driver->frame_start_us;
    driver->frame_count++;
    SESSION_LOCK(driver->session);
    const PgModel *model = session_model(driver->session);
    driver->frame_had_events = model && model->event_count;
}

static void find_map(GtkWidget *widget, void *data)
{
    if (g_strcmp0(atk_object_get_name(gtk_widget_get_accessible(widget)), "Physical map") == 0)
        ((Driver *)data)->map = widget;
    else if (GTK_IS_CONTAINER(widget))
        gtk_container_foreach(GTK_CONTAINER(widget), find_map, data);
}

static void await_frame(Driver *driver)
{
    gtk_widget_queue_draw(gtk_widget_get_mapped(driver->map) ? driver->map
                                                             : driver->window->widget);
    for (guint before = driver->frame_count; driver->frame_count == before;)
        g_main_context_iteration(NULL, TRUE);
}

static void scroll(Driver *driver, gboolean down, GdkModifierType state)
{
    GdkEvent *event = gdk_event_new(GDK_SCROLL);
    event->scroll.window = g_object_ref(gtk_widget_get_window(driver->map));
    event->scroll.direction = down ? GDK_SCROLL_DOWN : GDK_SCROLL_UP;
    event->scroll.state = state;
    event->scroll.x = event->scroll.y = 250;
    gtk_widget_event(driver->map, event);
    gdk_event_free(event);
}

static gboolean is_complete(Driver *driver)
{
    SESSION_LOCK(driver->session);
    if (driver->session->run->error)
        g_error("%s", driver->session->run->error->message);
    return driver->session->run->state == RUN_COMPLETE && session_model(driver->session);
}

static double ms_since(gint64 start_us)
{
    return (double)(g_get_monotonic_time() - start_us) / 1000;
}

static void print_list(const char *name, GArray *values)
{
    printf("\"%s\": [", name);
    for (guint i = 0; i < values->len; i++)
        printf("%s%.3f", i ? ", " : "", g_array_index(values, double, i));
    printf("], ");
    g_array_set_size(values, 0);
}

static void add(GArray *values, double value)
{
    g_array_append_val(values, value);
}

static void time_opening(Driver *driver, gint64 start_us)
{
    while (!driver->frame_had_events)
        g_main_context_iteration(NULL, TRUE);
    printf("\"first_ms\": %.1f, ", ms_since(start_us));
    while (!is_complete(driver))
        g_main_context_iteration(NULL, TRUE);
    await_frame(driver);
    printf("\"all_ms\": %.1f, ", ms_since(start_us));
}

static gboolean has_arrived(Driver *driver, uint64_t position)
{
    SESSION_LOCK(driver->session);
    return session_position(driver->session) == position;
}

/* Goes to a moment, and returns the milliseconds until its model is there. */
static double time_move(Driver *driver, uint64_t time_ns)
{
    uint64_t position = history_position_after(driver->session->run->history, time_ns);
    gint64 start_us = g_get_monotonic_time();
    playhead_go_to_time(driver->session, time_ns);
    while (!has_arrived(driver, position))
        g_main_context_iteration(NULL, TRUE);
    return ms_since(start_us);
}

/* Moves by a thousandth of the run, about a pixel of the strip, and waits for the model. */
static void time_scrubbing(Driver *driver, int direction, const char *frames_name,
                           const char *waits_name)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(double));
    const Run *run = driver->session->run;
    int64_t step_ns = (int64_t)(run->head->time_ns - run->start_ns) / 1000;
    for (int i = 0; i < FRAMES / 2; i++) {
        add(waits, time_move(driver, run->start_ns + (500 + direction * i) * step_ns));
        await_frame(driver);
        add(frames, (double)driver->frame_us / 1000);
    }
    print_list(frames_name, frames);
    print_list(waits_name, waits);
}

/* Jumps far, and first to the middle, while the viewer holds no past moment yet. */
static void time_jumps(Driver *driver)
{
    static const int thousandths[] = {500, 900, 100, 700, 300, 980, 20, 600};
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(double));
    const Run *run = driver->session->run;
    for (size_t i = 0; i < G_N_ELEMENTS(thousandths); i++) {
        uint64_t step_ns = (run->head->time_ns - run->start_ns) / 1000;
        add(waits, time_move(driver, run->start_ns + thousandths[i] * step_ns));
        await_frame(driver);
    }
    print_list("jump", waits);
}

static void time_frames(Driver *driver)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(double));
    time_scrubbing(driver, -1, "scrub back", "seek back");
    time_scrubbing(driver, 1, "scrub on", "seek on");
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < FRAMES; i++) {
            /* Zooming goes 20 steps in and out again. Panning first goes 4 steps in. */
            gboolean zooms = pass == 0 || i < 4;
            gint64 start_us = g_get_monotonic_time();
            scroll(driver, zooms ? i / 20 % 2 : i / 50 % 2 == 0, zooms ? GDK_CONTROL_MASK : 0);
            double input_ms = ms_since(start_us);
            await_frame(driver);
            add(frames, input_ms + (double)driver->frame_us / 1000);
        }
        print_list(pass ? "pan" : "zoom", frames);
    }
}

static gboolean raise_flag(void *flag)
{
    *(gboolean *)flag = TRUE;
    return G_SOURCE_REMOVE;
}

static void run_for(guint length_ms)
{
    gboolean is_over = FALSE;
    g_timeout_add(length_ms, raise_flag, &is_over);
    while (!is_over)
        g_main_context_iteration(NULL, TRUE);
}

/* An answer is timed from when its input was due, so a busy main loop counts against it. */
static void time_live(Driver *driver)
{
    g_autoptr(GArray) answers = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) lags = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) peaks = g_array_new(FALSE, FALSE, sizeof(double));
    while (!driver->frame_had_events)
        g_main_context_iteration(NULL, TRUE);
    for (guint i = 0; !is_complete(driver); i++) {
        gint64 due_us = g_get_monotonic_time() + INPUT_PERIOD_US;
        run_for(INPUT_PERIOD_US / 1000);
        scroll(driver, i % 2, GDK_CONTROL_MASK);
        await_frame(driver);
        add(answers, ms_since(due_us));
        SESSION_LOCK(driver->session);
        if (driver->session->run->caught_up)
            add(lags, ms_since((gint64)driver->session->run->head->time_ns / 1000));
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        add(peaks, (double)usage.ru_maxrss * 1024 / 1e6);
    }
    print_list("answer", answers);
    print_list("lag", lags);
    print_list("peak_mb", peaks);
}

int main(int argc, char **argv)
{
    gint64 start_us = g_get_monotonic_time();
    if (argc != 3)
        return 2;
    run_tune_allocator();
    gtk_init(NULL, NULL);
    Driver driver = {
        .session = session_new(&(RunOptions){.memory_bytes = (uint64_t)RUN_DEFAULT_MIB << 20})};
    session_open(driver.session, argv[2]);
    driver.window = window_new(driver.session, window_find_tab("physical"));
    find_map(driver.window->widget, &driver);
    g_object_connect(gtk_widget_get_frame_clock(driver.window->widget),
                     "swapped-signal::before-paint", on_frame_start, &driver,
                     "swapped-signal::after-paint", on_frame_end, &driver, NULL);
    printf("{");
    if (strcmp(argv[1], "live") == 0)
        time_live(&driver);
    else
        time_opening(&driver, start_us);
    if (strcmp(argv[1], "frames") == 0)
        time_frames(&driver);
    if (strcmp(argv[1], "jumps") == 0)
        time_jumps(&driver);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("\"events\": %" G_GUINT64_FORMAT ", \"mb\": %.0f}\n",
           driver.session->run->head->event_count, (double)usage.ru_maxrss * 1024 / 1e6);
    return 0;
}
