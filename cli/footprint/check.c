#include "cli/footprint/check.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/footprint/progress.h"
#include "cli/reading.h"
#include "lib/base/child.h"
#include "lib/base/error.h"
#include "lib/bundle/folder.h"

#define MAX_SHOWN_BYTES 200

static const char *const streams[] = {"stdout", "stderr"};

typedef struct {
    int status;
    int interruption; /* This is the signal that ended the check, or 0. */
    GMappedFile *outputs[2];
} Result;

static void clear_result(Result *result)
{
    for (int i = 0; i < 2; i++)
        g_clear_pointer(&result->outputs[i], g_mapped_file_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, clear_result)

static void name_directory(const void *directory)
{
    g_setenv("PWD", directory, TRUE);
}

/* Runs the `count` words of `prefix` followed by those of `command`, and fills in `result`. */
static gboolean run(const char *scratch, const char *directory, const char *const *prefix,
                    size_t count, GStrv command, Result *result, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t i = 0; i < count; i++)
        g_strv_builder_add(words, prefix[i]);
    g_strv_builder_addv(words, (const char **)command);
    g_auto(GStrv) argv = g_strv_builder_end(words);

    int fds[2];
    for (int i = 0; i < 2; i++) {
        g_autofree char *path = g_build_filename(scratch, streams[i], NULL);
        fds[i] = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        unlink(path);
    }
    /* Ctrl-C ends only the command, so that pagein can still remove the copy of the bundle. */
    PgRelay relay;
    pg_relay_begin(&relay, TRUE);
    PgChildPlan plan = {
        (const char *const *)argv, &relay,           directory, {PG_CHILD_NOTHING, fds[0], fds[1]},
        .prepare = name_directory, .data = directory};
    PgChild child = {0};
    gboolean done =
        MIN(fds[0], fds[1]) >= 0 ||
        pg_fail(error, PG_ERROR_IO, "cannot write in %s: %s", scratch, g_strerror(errno));
    done = done && pg_child_run(&child, &plan, error);
    pg_relay_end(&relay);
    result->interruption = relay.interruption;
    int status = child.wait_status;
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

gboolean cli_check_write_copy(const PgBundle *bundle, const char *root, GError **error)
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
    if (!cli_check_write_copy(bundle, root, error))
        return FALSE;
    /* clang-format off */
    const char *const words[] = {
        "bwrap", "--die-with-parent", "--unshare-pid", "--bind", root, "/", "--proc", "/proc",
        "--dev", "/dev", "--ro-bind-try", "/sys", "/sys", "--chdir", directory, "--"};
    /* clang-format on */
    if (!run(scratch, directory, words, G_N_ELEMENTS(words), command, result, error))
        return FALSE;
    /*
     * bwrap also fails if the bundle lacks the program or the directory. That is a result of the
     * check, and not a failure to make the sandbox.
     */
    g_autofree char *line = line_at(result->outputs[1], 0);
    if (result->status == 1 && line && g_str_has_prefix(line, "bwrap: ") &&
        !strstr(line, "execvp") && !strstr(line, "chdir"))
        return pg_fail(error, PG_ERROR_IO,
                       "cannot make a sandbox (%s); --check needs root or user namespaces", line);
    return TRUE;
}

PgFootprint *cli_check_read_uses(const char *recording, GError **error)
{
    g_auto(CliReading) reading = {0};
    const PgFootprint *run = cli_reading_open(&reading, recording, NULL, error)
                                 ? cli_reading_analyse(&reading, &pg_footprint_analysis, error)
                                 : NULL;
    PgFootprint *used = run ? pg_footprint_new() : NULL;
    if (run)
        pg_footprint_unite(used, run, reading.model);
    return used;
}

/*
 * Runs the command outside the bundle, and sets `*used` to the files that it used. `*used` stays
 * NULL if the probe is not installed, or is not allowed to trace.
 */
static gboolean run_outside(const char *scratch, const char *directory, GStrv command,
                            Result *result, PgFootprint **used, GError **error)
{
    g_autofree char *probe = pg_installed_path("bin/pagein-probe");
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
    *used = cli_check_read_uses(recording, error);
    return *used != NULL;
}

static void put_difference(PgDocument *document, PgValue what, PgValue inside, PgValue outside)
{
    pg_put_row(document);
    pg_put(document, "what", NULL, what);
    pg_put(document, "inside", NULL, inside);
    pg_put(document, "outside", NULL, outside);
    pg_put_line(document, PG_PHRASE("  {}\n    inside   {}\n    outside  {}", what,
                                    pg_or(inside, "(nothing)"), pg_or(outside, "(nothing)")));
}

static gboolean is_same_output(GMappedFile *inside, GMappedFile *outside)
{
    g_autoptr(GBytes) a = g_mapped_file_get_bytes(inside);
    g_autoptr(GBytes) b = g_mapped_file_get_bytes(outside);
    return g_bytes_equal(a, b);
}

/* Puts the first line in which two outputs differ. */
static void put_output_difference(PgDocument *document, int stream, GMappedFile *inside,
                                  GMappedFile *outside)
{
    const char *a = g_mapped_file_get_contents(inside), *b = g_mapped_file_get_contents(outside);
    size_t limit = MIN(g_mapped_file_get_length(inside), g_mapped_file_get_length(outside));
    size_t same = 0, line_start = 0, line = 1;
    for (; same < limit && a[same] == b[same]; same++) {
        line += a[same] == '\n';
        line_start = a[same] == '\n' ? same + 1 : line_start;
    }
    size_t start = MAX(line_start, same - MIN(same, MAX_SHOWN_BYTES / 2));
    g_autofree char *inside_line = line_at(inside, start);
    g_autofree char *outside_line = line_at(outside, start);
    put_difference(document, PG_PHRASE("{}, line {}", pg_text(streams[stream]), pg_id(line)),
                   pg_text(inside_line), pg_text(outside_line));
}

/*
 * Puts a row for each path that the command used outside and that the bundle lacks. A name that was
 * only seen in a listing counts only if the results differ, because any new file in a listed folder
 * would be such a name.
 */
static void put_missed(PgDocument *document, const PgBundle *bundle, const PgBundle *wanted,
                       gboolean is_same)
{
    for (guint i = 0; wanted && i < wanted->entries->len; i++) {
        const PgUsedPath *used = ((const PgBundleEntry *)wanted->entries->pdata[i])->used;
        if (!used || used->need < (is_same ? PG_NEED_PASSAGE : PG_NEED_NAME) ||
            S_ISSOCK(used->mode))
            continue;
        const PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, used->path);
        gboolean is_replaced = entry && entry->stand_in && used->need >= PG_NEED_PASSAGE;
        if (entry && pg_fate_is_held(entry->fate) && !is_replaced)
            continue;
        g_autofree char *uses = pg_footprint_describe_uses(used->uses);
        pg_put_row(document);
        pg_put(document, "status", "Status",
               pg_text(entry && entry->used ? pg_fate_name(entry->fate) : "unrecorded"));
        pg_put(document, "program", "Program",
               pg_text(used->user_count ? used->users[0].program : NULL));
        pg_put(document, "uses", "Uses", pg_text(uses));
        pg_put(document, "path", "Path", pg_text(used->path));
    }
}

/*
 * Puts the verdict, and returns whether the two runs were the same. `used` holds the files that the
 * command used outside the bundle, or is NULL if they are not known.
 */
static gboolean put_verdict(PgDocument *document, const PgBundle *bundle, const PgFootprint *used,
                            const Result *inside, const Result *outside)
{
    const gboolean same_outputs[] = {is_same_output(inside->outputs[0], outside->outputs[0]),
                                     is_same_output(inside->outputs[1], outside->outputs[1])};
    gboolean is_same = inside->status == outside->status && same_outputs[0] && same_outputs[1];
    pg_put_object(document, NULL);
    pg_put(document, "same", NULL, pg_flag(is_same));
    pg_put(document, "exit_status", NULL, pg_id(outside->status));
    pg_put_line(
        document,
        is_same ? PG_PHRASE("The same in the bundle as outside: the output, and exit status {}.",
                            pg_id(outside->status))
                : pg_text("Not the same in the bundle as outside."));
    pg_put_list(document, "differences");
    if (inside->status != outside->status)
        put_difference(document, pg_text("exit status"), PG_PHRASE("{}", pg_id(inside->status)),
                       PG_PHRASE("{}", pg_id(outside->status)));
    for (int i = 0; i < 2; i++)
        if (!same_outputs[i])
            put_output_difference(document, i, inside->outputs[i], outside->outputs[i]);
    pg_put_end(document);

    g_autoptr(PgBundle) wanted = used ? pg_bundle_new(used, &(PgBundleShape){0}, NULL) : NULL;
    PG_PUT_TABLE (document, .key = "missed",
                  .title = pg_text("Used outside, but missed by the bundle; add each with "
                                   "--include, or add a recording of this command:"))
        put_missed(document, bundle, wanted, is_same);
    pg_put_end(document);
    return is_same;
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
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    return !put_verdict(document, bundle, used, &inside, &outside);
}

char *cli_check_make_scratch(GError **error)
{
    g_autofree char *made = g_dir_make_tmp("pagein-check-XXXXXX", error);
    return made ? g_canonicalize_filename(made, NULL) : NULL;
}

int cli_footprint_check(const PgBundle *bundle, const char *directory, GStrv command, gboolean json,
                        GError **error)
{
    g_autofree char *bwrap = g_find_program_in_path("bwrap");
    if (!bwrap)
        return !pg_fail(error, PG_ERROR_FAILED, "--check needs bwrap; install bubblewrap");
    g_autofree char *scratch = cli_check_make_scratch(error);
    if (!scratch)
        return 1;
    int status = compare_runs(bundle, scratch, directory, command, json, error);
    pg_folder_remove(scratch);
    return status;
}
