#include "footprint_check.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "footprint_progress.h"
#include "formats/bundle_folder.h"
#include "reading.h"
#include "signals.h"
#include "stream/bytes.h"
#include "table.h"

#define MAX_SHOWN_BYTES 200

static const char *const streams[] = {"stdout", "stderr"};

typedef struct {
    int status;
    int interruption; /* the signal that ended the check, or 0 */
    GMappedFile *outputs[2];
} Result;

static void clear_result(Result *result)
{
    for (int i = 0; i < 2; i++)
        g_clear_pointer(&result->outputs[i], g_mapped_file_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, clear_result)

static void restore_signals(void *signals)
{
    cli_signals_restore(signals);
}

/* The run's words are `prefix`, which has `count` of them, and then the command's. */
static gboolean run(const char *scratch, const char *directory, const char *const *prefix,
                    size_t count, GStrv command, Result *result, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t i = 0; i < count; i++)
        g_strv_builder_add(words, prefix[i]);
    g_strv_builder_addv(words, (const char **)command);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PWD", directory, TRUE);
    int fds[2];
    for (int i = 0; i < 2; i++) {
        g_autofree char *path = g_build_filename(scratch, streams[i], NULL);
        fds[i] = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        unlink(path);
    }
    /* Ctrl-C ends the command, and we live to remove the copy of the bundle. */
    CliSignals signals = cli_signals_hold();
    GPid child;
    int status = 0;
    gboolean done = fds[1] >= 0 || pg_fail(error, PG_ERROR_IO, "cannot write in %s: %s", scratch,
                                           g_strerror(errno));
    done = done &&
           g_spawn_async_with_fds(directory, argv, environment,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, restore_signals,
                                  &signals, &child, -1, fds[0], fds[1], error);
    if (done)
        status = cli_signals_wait(&signals, child);
    cli_signals_restore(&signals);
    result->interruption = signals.interruption;
    result->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    done = done && !result->interruption;
    for (int i = 0; i < 2; i++) {
        done = done && (result->outputs[i] = g_mapped_file_new_from_fd(fds[i], FALSE, error));
        close(fds[i]);
    }
    return done;
}

static char *line_at(GMappedFile *output, size_t start)
{
    const char *text = g_mapped_file_get_contents(output);
    size_t left = g_mapped_file_get_length(output) - start;
    char *line = left ? g_strndup(text + start, MIN(left, MAX_SHOWN_BYTES)) : NULL;
    if (line)
        line[strcspn(line, "\n")] = '\0';
    return line;
}

static gboolean write_copy(const PgBundle *bundle, const char *root, GError **error)
{
    g_auto(PgBundleFolder) folder = {0};
    g_auto(CliProgress) progress = {0};
    return pg_bundle_folder_open(&folder, root, error) &&
           pg_bundle_folder_write(&folder, bundle, cli_progress_begin(&progress, bundle), error) &&
           pg_bundle_folder_commit(&folder, error);
}

static gboolean run_inside(const PgBundle *bundle, const char *scratch, const char *directory,
                           GStrv command, Result *result, GError **error)
{
    g_autofree char *root = g_build_filename(scratch, "root", NULL);
    if (!write_copy(bundle, root, error))
        return FALSE;
    /* clang-format off */
    const char *const words[] = {
        "bwrap", "--die-with-parent", "--unshare-pid", "--bind", root, "/", "--proc", "/proc",
        "--dev", "/dev", "--ro-bind-try", "/sys", "/sys", "--chdir", directory, "--"};
    /* clang-format on */
    if (!run(scratch, directory, words, G_N_ELEMENTS(words), command, result, error))
        return FALSE;
    /* It also fails when the bundle lacks the program or the directory, which is a result. */
    g_autofree char *line = line_at(result->outputs[1], 0);
    if (result->status == 1 && line && g_str_has_prefix(line, "bwrap: ") &&
        !strstr(line, "execvp") && !strstr(line, "chdir"))
        return pg_fail(error, PG_ERROR_IO,
                       "cannot make a sandbox (%s); --check needs root or user namespaces", line);
    return TRUE;
}

/* Leaves `*used` NULL if the probe is not installed, or may not trace. */
static gboolean run_outside(const char *scratch, const char *directory, GStrv command,
                            Result *result, PgFootprint **used, GError **error)
{
    g_autofree char *probe = cli_installed_path("bin/pagein-probe");
    g_autofree char *recording = g_build_filename(scratch, "outside.pagein", NULL);
    const char *const words[] = {probe, "--files", "-o", recording, "--"};
    if (access(probe, X_OK) == 0 &&
        !run(scratch, directory, words, G_N_ELEMENTS(words), command, result, error))
        return FALSE;
    if (access(recording, F_OK) != 0) {
        clear_result(result);
        if (!run(scratch, directory, NULL, 0, command, result, error))
            return FALSE;
        pg_say("pagein-probe --files does not work here, so missed files cannot be named");
        return TRUE;
    }
    g_auto(CliReading) reading = {0};
    g_autoptr(PgFootprint) footprint = pg_footprint_new();
    if (!cli_reading_open(&reading, recording, NULL, error) ||
        !cli_reading_replay(&reading, &(PgObserver){pg_footprint_add, NULL, footprint}, error))
        return FALSE;
    pg_footprint_unite(*used = pg_footprint_new(), footprint, reading.model);
    return TRUE;
}

static void add_difference(json_t *rows, const char *what, const char *inside, const char *outside)
{
    json_t *row = cli_add_row(rows);
    cli_set_text(row, "what", what);
    cli_set_text(row, "inside", inside);
    cli_set_text(row, "outside", outside);
}

static void compare_output(json_t *rows, int stream, GMappedFile *inside, GMappedFile *outside)
{
    const char *a = g_mapped_file_get_contents(inside), *b = g_mapped_file_get_contents(outside);
    size_t a_bytes = g_mapped_file_get_length(inside), b_bytes = g_mapped_file_get_length(outside);
    size_t same = 0, line_start = 0, line = 1;
    for (; same < MIN(a_bytes, b_bytes) && a[same] == b[same]; same++) {
        line += a[same] == '\n';
        line_start = a[same] == '\n' ? same + 1 : line_start;
    }
    if (same == a_bytes && same == b_bytes)
        return;
    size_t start = MAX(line_start, same - MIN(same, MAX_SHOWN_BYTES / 2));
    g_autofree char *what = g_strdup_printf("%s, line %zu", streams[stream], line);
    g_autofree char *inside_line = line_at(inside, start);
    g_autofree char *outside_line = line_at(outside, start);
    add_difference(rows, what, inside_line, outside_line);
}

static json_t *find_differences(const Result *inside, const Result *outside)
{
    json_t *rows = json_array();
    char statuses[2][16];
    g_snprintf(statuses[0], sizeof statuses[0], "%d", inside->status);
    g_snprintf(statuses[1], sizeof statuses[1], "%d", outside->status);
    if (inside->status != outside->status)
        add_difference(rows, "exit status", statuses[0], statuses[1]);
    for (int i = 0; i < 2; i++)
        compare_output(rows, i, inside->outputs[i], outside->outputs[i]);
    return rows;
}

/* Any new file in a listed folder is a missed name, so those count only if the results differ. */
static json_t *find_missed(const PgBundle *bundle, const PgFootprint *footprint, gboolean is_same)
{
    json_t *rows = json_array();
    g_autoptr(PgBundle) wanted =
        footprint ? pg_bundle_new(footprint, &(PgBundleShape){0}, NULL) : NULL;
    for (guint i = 0; wanted && i < wanted->entries->len; i++) {
        const PgUsedPath *used = ((const PgBundleEntry *)wanted->entries->pdata[i])->used;
        if (!used || used->need < (is_same ? PG_NEED_PASSAGE : PG_NEED_NAME) ||
            S_ISSOCK(used->mode))
            continue;
        const PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, used->path);
        gboolean is_replaced = entry && entry->stand_in && used->need >= PG_NEED_PASSAGE;
        if (entry && pg_fate_is_held(entry->fate) && !is_replaced)
            continue;
        json_t *row = cli_add_row(rows);
        g_autofree char *uses = pg_footprint_describe_uses(used->uses);
        cli_set_text(row, "path", used->path);
        cli_set_text(row, "status",
                     entry && entry->used ? pg_fate_name(entry->fate) : "unrecorded");
        cli_set_text(row, "uses", uses);
        cli_set_text(row, "program", used->user_count ? used->users[0].program : NULL);
    }
    return rows;
}

static void print_verdict(const json_t *differences, const json_t *missed, int status)
{
    static const CliColumn columns[] = {{"status", "Status", CLI_TEXT},
                                        {"program", "Program", CLI_TEXT},
                                        {"uses", "Uses", CLI_TEXT},
                                        {"path", "Path", CLI_TEXT},
                                        {0}};
    g_autoptr(GString) text = g_string_new(NULL);
    if (json_array_size(differences) == 0)
        g_string_printf(
            text, "The same in the bundle as outside: the output, and exit status %d.\n", status);
    else
        g_string_append(text, "Not the same in the bundle as outside.\n");
    for (size_t i = 0; i < json_array_size(differences); i++) {
        const json_t *row = json_array_get(differences, i);
        g_string_append_printf(text, "  %s\n", json_string_value(json_object_get(row, "what")));
        for (int side = 0; side < 2; side++) {
            const char *key = side ? "outside" : "inside";
            const char *line = json_string_value(json_object_get(row, key));
            g_autofree char *shown = pg_printable(line ? line : "(nothing)");
            g_string_append_printf(text, "    %-8s %s\n", key, shown);
        }
    }
    if (json_array_size(missed)) {
        g_string_append(text, "\nUsed outside, but missed by the bundle; add each with --include, "
                              "or add a recording of this command:\n");
        cli_table_append(text, columns, missed, (CliLayout){.indent = 2});
    }
    fputs(text->str, stdout);
}

static int compare_runs(const PgBundle *bundle, const char *scratch, const char *directory,
                        GStrv command, gboolean json, GError **error)
{
    g_auto(Result) inside = {0};
    g_auto(Result) outside = {0};
    g_autoptr(PgFootprint) used = NULL;
    if (!run_inside(bundle, scratch, directory, command, &inside, error) ||
        !run_outside(scratch, directory, command, &outside, &used, error)) {
        int interruption = MAX(inside.interruption, outside.interruption);
        return interruption ? -interruption : 1;
    }
    g_autoptr(json_t) differences = find_differences(&inside, &outside);
    gboolean is_same = json_array_size(differences) == 0;
    g_autoptr(json_t) missed = find_missed(bundle, used, is_same);
    g_autoptr(json_t) verdict =
        json_pack("{sb si sO sO}", "same", is_same, "exit_status", outside.status, "differences",
                  differences, "missed", missed);
    if (json)
        cli_print_json(verdict);
    else
        print_verdict(differences, missed, outside.status);
    return !is_same;
}

int cli_footprint_check(const PgBundle *bundle, const char *directory, GStrv command, gboolean json,
                        GError **error)
{
    g_autofree char *bwrap = g_find_program_in_path("bwrap");
    if (!bwrap)
        return !pg_fail(error, PG_ERROR_FAILED, "--check needs bwrap; install bubblewrap");
    g_autofree char *made = g_dir_make_tmp("pagein-check-XXXXXX", error);
    if (!made)
        return 1;
    g_autofree char *scratch = g_canonicalize_filename(made, NULL);
    int status = compare_runs(bundle, scratch, directory, command, json, error);
    pg_folder_remove(scratch);
    return status;
}
