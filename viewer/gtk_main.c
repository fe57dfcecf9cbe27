/* pagein-viewer: shows a run, live from a collector or from a file. */
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/options.h"
#include "lib/recording/output.h"
#include "viewer/data/comparison.h"
#include "viewer/data/recorder.h"
#include "viewer/data/sources.h"
#include "viewer/screenshot.h"
#include "viewer/window.h"

#define VIEWS "overview, memory, virtual, physical, swap, timeline, code, layout, calls or files"

typedef struct {
    char *view;
    char *from;
    char *until;
    char *compare;
    char *screenshot;
    char *key_file;
    gboolean insecure;

    int history_mib;
    GStrv operands;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->view);
    g_free(arguments->from);
    g_free(arguments->until);
    g_free(arguments->compare);
    g_free(arguments->screenshot);
    g_free(arguments->key_file);
    g_strfreev(arguments->operands);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static gboolean parse(Arguments *arguments, char **argv, GError **error)
{
    const GOptionEntry options[] = {
        {"view", 0, 0, G_OPTION_ARG_STRING, &arguments->view, "The first tab: " VIEWS, "VIEW"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &arguments->from,
         "Open at this mark or time, such as 90s, 03:00 or -1h", "WHEN"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &arguments->until,
         "Choose the range up to this mark or time", "WHEN"},
        {"compare", 0, 0, G_OPTION_ARG_FILENAME, &arguments->compare,
         "Show how this later run differs, as `pagein diff` does", "SOURCE"},
        {"screenshot", 0, 0, G_OPTION_ARG_FILENAME, &arguments->screenshot,
         "Save the window once it has caught up, and exit", "FILE.png"},
        PG_KEY_OPTIONS(G_OPTION_ARG_FILENAME, &arguments->key_file, &arguments->insecure),
        {"history", 0, 0, G_OPTION_ARG_INT, &arguments->history_mib,
         "Memory for the run's past; the rest goes to disk (default: 256)", "MIB"},
        {0},
    };
    static const PgSyntax syntax = {
        .name = "pagein-viewer",
        .operands = "[HOST[:PORT] | SOURCE]",
        .summary = "Shows which pages a program or a machine uses, live or from a recording.",
        .details = "SOURCE is a recording, a pagein.PID text file, a perf.data, or\n"
                   "pagein://HOST[:PORT]/RUN.\n"
                   "Given only a host, it opens the last run, or waits for the first.\n"
                   "Given nothing, it offers to record a command or a running process.\n\n"
                   "Examples:\n"
                   "  pagein-viewer lab7\n"
                   "  pagein-viewer lab7 --from 03:00 --until 04:00\n"
                   "  pagein-viewer main.pagein --compare branch.pagein\n"
                   "  pagein-viewer run.pagein --view timeline --screenshot run.png\n",
    };
    g_autoptr(GError) failure = NULL;
    arguments->operands =
        pg_options_parse(&syntax, (const GOptionEntry *[]){options, NULL}, argv, &failure);
    if (failure)
        return pg_fail(error, PG_ERROR_USAGE, "%s; see pagein-viewer --help", failure->message);
    if (arguments->operands[0] && arguments->operands[1])
        return pg_fail(error, PG_ERROR_USAGE, "unexpected argument '%s'; a window shows one run",
                       arguments->operands[1]);
    if (arguments->view && window_find_tab(arguments->view) < 0)
        return pg_fail(error, PG_ERROR_USAGE, "there is no view '%s'; choose " VIEWS,
                       arguments->view);
    if (arguments->compare && !arguments->operands[0])
        return pg_fail(
            error, PG_ERROR_USAGE,
            "--compare needs a run to compare with: pagein-viewer BEFORE --compare AFTER");
    if ((arguments->from || arguments->until) && (!arguments->operands[0] || arguments->compare))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--from and --until need one run, and --compare compares whole runs; "
                       "`pagein diff` compares parts");
    if (!arguments->compare && g_strcmp0(arguments->view, "compare") == 0)
        return pg_fail(error, PG_ERROR_USAGE, "the view 'compare' needs --compare SOURCE");
    if (g_strcmp0(arguments->compare, "-") == 0 && strcmp(arguments->operands[0], "-") == 0)
        return pg_fail(error, PG_ERROR_USAGE,
                       "only one of the two runs can come from standard input");
    if (arguments->history_mib < 1)
        return pg_fail(error, PG_ERROR_USAGE, "--history needs at least 1 MiB");
    return TRUE;
}

/*
 * Prints why a run cannot be opened. The window says it too, but a user who started the viewer from
 * a shell looks there first.
 */
static void say_failure(void *data, Change changes G_GNUC_UNUSED)
{
    Run *run = ((const Session *)data)->run;
    if (!run || run->head || !run->message || run->has_complained)
        return;
    run->has_complained = TRUE;
    pg_say("%s", run->message);
}

static void say_refusal(void *session, Change changes G_GNUC_UNUSED)
{
    const Difference *difference = comparison_difference(session);
    if (difference && difference->error)
        pg_say("%s", difference->error->message);
}

static gboolean show(const Arguments *arguments, GError **error)
{
    g_autofree char *source = NULL;
    if (arguments->operands[0] && !(source = source_of_argument(arguments->operands[0], error)))
        return FALSE;
    g_autofree char *other = NULL;
    if (arguments->compare && !(other = source_of_argument(arguments->compare, error)))
        return FALSE;
    if (arguments->screenshot &&
        !pg_output_check(arguments->screenshot, (char *[]){source, other, NULL}, error))
        return FALSE;
    /* Without a session bus there is no screen reader to talk to, and ATK would complain. */
    if (!g_getenv("DBUS_SESSION_BUS_ADDRESS") && !g_getenv("AT_SPI_BUS_ADDRESS") &&
        !g_getenv("XDG_RUNTIME_DIR"))
        g_setenv("NO_AT_BRIDGE", "1", FALSE);
    gtk_disable_setlocale();
    if (!gtk_init_check(NULL, NULL))
        return pg_fail(
            error, PG_ERROR_FAILED,
            "cannot open a display; set DISPLAY, run it under xvfb-run, or use `pagein report`");

    Session *session =
        session_new(&(RunOptions){.key_file = g_intern_string(arguments->key_file),
                                  .insecure = arguments->insecure,
                                  .patient = !arguments->screenshot,
                                  .memory_bytes = (uint64_t)arguments->history_mib << 20});
    session_open_at(session, source,
                    (RunSpan){.from = g_intern_string(arguments->from),
                              .until = g_intern_string(arguments->until)});
    comparison_open(session, other);
    const char *view = arguments->view ?: other ? "compare" : "overview";
    Window *window = window_new(session, window_find_tab(view));
    if (arguments->screenshot)
        return screenshot_when_ready(window->widget, session, arguments->screenshot, error);
    session_watch(session, CHANGE_DATA, say_failure, session);
    session_watch(session, CHANGE_COMPARISON, say_refusal, session);
    gtk_main();
    gtk_widget_hide(window->widget);
    gdk_display_flush(gdk_display_get_default());
    recorder_leave(session);
    return TRUE;
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

const char *__lsan_default_options(void);

/* Fontconfig keeps memory in ways that the leak checker cannot follow. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libfontconfig\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

void __sanitizer_malloc_hook(const volatile void *block, size_t size_bytes);

/*
 * GLib leaks its first table of quarks on purpose, once there are more than 2,048 of them. The
 * stack of that allocation names nothing to suppress, so this keeps a pointer to the table.
 */
void __sanitizer_malloc_hook(const volatile void *block, size_t size_bytes)
{
    static const volatile void *volatile first_table;
    if (size_bytes == 2048 * sizeof(char *) && !first_table)
        first_table = block;
}
#endif

/*
 * Exits without running exit handlers. Reading threads may be in the middle of TLS, and OpenSSL's
 * handler would free its state under them.
 */
G_GNUC_NORETURN static void leave(int status)
{
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    _exit(status);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    pg_hold_standard_fds();
    setlocale(LC_ALL, "");
    setlocale(LC_NUMERIC, "C");
    g_set_prgname("pagein-viewer");
    signal(SIGPIPE, SIG_IGN);
    run_tune_allocator();

    g_auto(Arguments) arguments = {.history_mib = RUN_DEFAULT_MIB};
    g_autoptr(GError) error = NULL;
    if (!parse(&arguments, argv, &error))
        return pg_error_exit_status(error);

    leave(show(&arguments, &error) ? 0 : pg_error_exit_status(error));
}
