#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/huge/actions.h"
#include "cli/huge/pool.h"
#include "cli/huge/system.h"
#include "cli/huge/watch.h"
#include "lib/base/child.h"
#include "lib/base/error.h"
#include "preload/huge/obstacle.h"
#include "preload/huge/settings.h"
#include "preload/launch/environment.h"

#define HUGETLB_TUNABLE "glibc.malloc.hugetlb="
#define REPORTED_PROCESSES 10

/* A heap with this much in small pages has missed more than its ends. */
#define NOTABLE_BYTES (UINT64_C(4) << 20)

typedef struct {
    gboolean pool;
    gboolean text;
    gboolean anon;
    gboolean shared;
    gboolean report;
    CliThp thp;
    GStrv command;
} Request;

static void preload_library(void)
{
    g_autoptr(GError) failure = NULL;
    if (preload_check("huge", &failure))
        preload_add("huge", PRELOAD_LAST);
    else
        pg_say("only a part of the heap will get huge pages: %s", failure->message);
}

/* Of several settings of one tunable, glibc takes the last. */
static void set_tunable(const Request *request)
{
    const char *wanted = request->pool ? "2097152" : "1";
    const char *tunables = g_getenv("GLIBC_TUNABLES");
    const char *old = tunables ? g_strrstr(tunables, HUGETLB_TUNABLE) : NULL;
    if (old) {
        guint64 value = g_ascii_strtoull(old + strlen(HUGETLB_TUNABLE), NULL, 0);
        if (request->pool ? value > 1 : value == 1)
            return;
        pg_say("your %.*s is overridden by %s%s", (int)strcspn(old, ":"), old, wanted,
               value > 1 ? "; for the pool, use --hugetlb" : "");
    }
    g_autofree char *entry = g_strconcat(HUGETLB_TUNABLE, wanted, NULL);
    preload_extend("GLIBC_TUNABLES", entry, PRELOAD_LAST);
}

/* Warns of settings that cost huge pages. They are kept, since the user may know better. */
static void say_costly_tunables(void)
{
    static const char *const names[][2] = {
        {"glibc.malloc.top_pad=", "MALLOC_TOP_PAD_"},
        {"glibc.malloc.trim_threshold=", "MALLOC_TRIM_THRESHOLD_"},
        {"glibc.malloc.mmap_threshold=", "MALLOC_MMAP_THRESHOLD_"},
    };
    const char *tunables = g_getenv("GLIBC_TUNABLES");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        gboolean is_tuned = tunables && strstr(tunables, names[i][0]);
        const char *name = names[i][!is_tuned];
        if (is_tuned || g_getenv(name))
            pg_say("your %.*s is kept, and may leave a part of the heap in small pages",
                   (int)strcspn(name, "="), name);
    }
}

/*
 * Chooses where huge pages come from, and returns whether there are any to be had. If the pool was
 * asked for and cannot be used, it falls back to transparent huge pages.
 */
static gboolean choose_source(Request *request)
{
    request->thp = cli_thp_read();
    CliHindrance off = request->thp.off;
    g_autofree char *no_pool = request->pool ? cli_pool_obstacle() : NULL;
    if (no_pool) {
        pg_say("%s%s", no_pool, off.finding ? "" : ". Using transparent huge pages instead");
        request->pool = FALSE;
    }
    if (off.finding && !request->pool)
        pg_say("running in small pages: %s; %s: %s", off.finding,
               no_pool ? "to get them" : "try --hugetlb, or else", off.fix);
    else if (off.finding && (request->anon || request->shared))
        pg_say("--%s takes transparent huge pages, which are off",
               request->anon ? "anon" : "shared");
    return request->pool || !off.finding;
}

static void name_stderr(void)
{
    struct stat file;
    if (fstat(STDERR_FILENO, &file) != 0)
        file = (struct stat){0};
    g_autofree char *name =
        g_strdup_printf("%d %ju %ju", getpid(), (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    g_setenv(HUGE_STDERR_VARIABLE, name, TRUE);
}

static void set_environment(const Request *request)
{
    name_stderr();
    say_costly_tunables();
    set_tunable(request);
    preload_library();
    g_autofree char *options = g_strconcat(
        request->pool ? HUGE_OPTION_POOL "," : "", request->text ? HUGE_OPTION_TEXT "," : "",
        request->anon ? HUGE_OPTION_ANON "," : "", request->shared ? HUGE_OPTION_SHARED "," : "",
        request->thp.glibc_advises ? "" : HUGE_OPTION_UNADVISED, NULL);
    g_setenv(HUGE_OPTIONS_VARIABLE, options, TRUE);
}

static void name_first_process(const void *data)
{
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    if (((const Request *)data)->text)
        g_setenv(HUGE_FIRST_PID_VARIABLE, pid, TRUE);
}

static void say_peak(const Request *request, const CliPeak *peak)
{
    g_autofree char *heap = cli_coverage_describe(peak->heap);
    g_autofree char *code = cli_coverage_describe(peak->code);
    g_autofree char *shared = cli_coverage_describe(peak->shared);
    gboolean shares = request->shared && peak->shared.resident_bytes > 0;
    pg_say("%s (%d): heap %s%s%s%s%s", peak->program, peak->pid, heap,
           shares ? ", shared memory " : "", shares ? shared : "", request->text ? ", code " : "",
           request->text ? code : "");
}

static void report(const Request *request, const GPtrArray *peaks)
{
    CliCoverage all = {0};
    guint count = 0;
    for (guint i = 0; i < peaks->len; i++) {
        const CliPeak *peak = peaks->pdata[i];
        if (!peak->program)
            continue;
        all.resident_bytes += peak->heap.resident_bytes;
        all.huge_bytes += peak->heap.huge_bytes;
        if (count++ < REPORTED_PROCESSES)
            say_peak(request, peak);
    }
    g_autofree char *total = cli_coverage_describe(all);
    if (count > 1)
        pg_say("all %u processes, each at its own peak: heap %s", count, total);
    if (count == 0)
        pg_say("no coverage to report: the command ended before it could be measured");
}

static void say_shortfall(const Request *request, const GPtrArray *peaks)
{
    for (guint i = 0; i < peaks->len; i++) {
        const CliPeak *peak = peaks->pdata[i];
        if (peak->heap.resident_bytes - peak->heap.huge_bytes < NOTABLE_BYTES ||
            cli_coverage_share(peak->heap) >= 0.95)
            continue;
        if (!request->report)
            say_peak(request, peak);
        const char *own = request->anon ? "the program maps memory in ways that --anon leaves alone"
                                        : "the program maps memory by itself (add --anon)";
        CliHindrance defrag = request->thp.defrag;
        if (request->pool)
            pg_say("the rest is in small pages: the pool may have run out (see `" CLI_POOL_HINT
                   "`), or %s",
                   own);
        else if (peak->refuses_huge_pages)
            pg_say("the rest is in small pages: %s has switched transparent huge pages off, with "
                   "PR_SET_THP_DISABLE",
                   peak->program);
        else if (defrag.finding)
            pg_say("the rest is in small pages: %s (%s), or %s", defrag.finding, defrag.fix, own);
        else
            pg_say("the rest is in small pages: free memory may be too fragmented, or a fork has "
                   "split huge pages, or %s",
                   own);
        return;
    }
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    Request request = {0};
    const GOptionEntry options[] = {
        {"hugetlb", 0, 0, G_OPTION_ARG_NONE, &request.pool,
         "Use the reserved pool, not transparent huge pages", NULL},
        {"text", 0, 0, G_OPTION_ARG_NONE, &request.text,
         "Also the code of the program and of its large libraries", NULL},
        {"anon", 0, 0, G_OPTION_ARG_NONE, &request.anon,
         "Also the anonymous memory that the program maps by itself, and its .bss", NULL},
        {"shared", 0, 0, G_OPTION_ARG_NONE, &request.shared,
         "Also shared memory, which is then filled as soon as it is mapped", NULL},
        {"report", 0, 0, G_OPTION_ARG_NONE, &request.report,
         "At the end, print each process's coverage when its heap was largest", NULL},
        {0},
    };
    g_auto(GStrv) words = cli_parse(command, argv, options, NULL, 1, G_MAXUINT, error);
    if (!words)
        return 2;
    request.command = words;
    gboolean has_source = choose_source(&request);
    if (has_source)
        set_environment(&request);
    const char *obstacle = has_source ? huge_obstacle_of(words[0], true) : NULL;
    if (obstacle)
        pg_say("%s: %s", words[0], obstacle);
    /*
     * When the pool runs out, glibc silently takes small pages. So a command that uses the pool is
     * watched even without --report.
     */
    if (!request.report && !request.pool) {
        name_first_process(&request);
        execvp(request.command[0], request.command);
        return pg_command_refuse(request.command[0], errno);
    }

    int status;
    g_autoptr(GPtrArray) peaks =
        cli_huge_watch((PgChildPlan){(const char *const *)request.command,
                                     .prepare = name_first_process, .data = &request},
                       &status, error);
    if (!peaks)
        return 1;
    if (request.report)
        report(&request, peaks);
    if (has_source && !obstacle)
        say_shortfall(&request, peaks);
    return pg_command_status(status);
}

const CliCommand cli_huge_run = {
    .name = "huge run",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command and its children natively, with all their heap in huge pages",
    .details =
        "Root is not needed. Whatever stands in the way gets a message, and the command still\n"
        "runs. Exits with the command's status.\n\n"
        "Examples:\n"
        "  pagein huge run --report -- ./app\n"
        "  pagein huge run --hugetlb --text -- ./server\n",
    .runs_a_command = TRUE,
    .run = run,
};
