#include "cli/order/relink.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/order/prelink.h"
#include "cli/order/spawn.h"
#include "lib/base/error.h"
#include "lib/recording/file_kind.h"

#define FLAGS_VARIABLE "PAGEIN_LDFLAGS"
#define ORIGINAL_SUFFIX ".original"
#define ORDERED_SUFFIX ".ordered"

void cli_relinked_clear(CliRelinked *relinked)
{
    g_free(relinked->path);
    g_clear_pointer(&relinked->runs, g_ptr_array_unref);
    g_clear_pointer(&relinked->pieces, pg_pieces_free);
}

static gboolean move(const char *from, const char *to, GError **error)
{
    return rename(from, to) == 0 ||
           pg_fail(error, PG_ERROR_IO, "cannot rename %s to %s: %s", from, to, g_strerror(errno));
}

/* Ninja prints CMake's link as ": && COMMAND && :". */
static char *unwrap(const char *command)
{
    g_autofree char *copy = g_strstrip(g_strdup(command));
    if (g_str_has_suffix(copy, "&& :"))
        copy[strlen(copy) - strlen("&& :")] = '\0';
    return g_strdup(copy + (g_str_has_prefix(copy, ": &&") ? strlen(": &&") : 0));
}

static gboolean run_link(const CliRecipe *recipe, const char *command, GError **error)
{
    if (recipe->linker == PG_LINKER_MOLD)
        return cli_link_with_mold(recipe, command, error);
    g_autofree char *flags = g_strjoinv(" ", recipe->flags);
    g_setenv(FLAGS_VARIABLE, flags, TRUE);
    g_autofree char *script =
        g_strconcat(command, strstr(command, FLAGS_VARIABLE) ? "" : " \"$@\"", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *const shell[] = {"/bin/sh", "-c", script, "sh"};
    for (size_t i = 0; i < G_N_ELEMENTS(shell); i++)
        g_strv_builder_add(builder, shell[i]);
    for (GStrv flag = recipe->flags; *flag; flag++)
        g_strv_builder_add(builder, *flag);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    gboolean linked = cli_spawn_step("the link", words, error);
    g_unsetenv(FLAGS_VARIABLE);
    return linked;
}

/* If the link wrote another file than `binary`, this copies that file into place. */
static gboolean fetch_output(const char *command, const char *binary, GError **error)
{
    if (g_file_test(binary, G_FILE_TEST_EXISTS))
        return TRUE;
    g_auto(GStrv) words = NULL;
    const char *output = NULL;
    if (g_shell_parse_argv(command, NULL, &words, NULL))
        for (GStrv word = words; word[1]; word++)
            if (strcmp(*word, "-o") == 0)
                output = word[1];
    g_autofree char *content = NULL;
    size_t size_bytes;
    if (!output || !g_file_get_contents(output, &content, &size_bytes, NULL))
        return pg_fail(error, PG_ERROR_FAILED, "the link did not write %s; give it that with -o",
                       binary);
    return g_file_set_contents_full(binary, content, size_bytes, G_FILE_SET_CONTENTS_NONE, 0777,
                                    error);
}

static gboolean run_bolt(const CliRecipe *recipe, const char *binary, GError **error)
{
    g_autofree char *draft = g_strconcat(binary, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0777);
    if (fd < 0)
        return pg_fail(error, PG_ERROR_IO, "cannot create %s: %s", draft, g_strerror(errno));
    close(fd);
    g_auto(GStrv) words = cli_words_with(recipe->after, binary, "-o", draft, NULL);
    g_autoptr(GError) cause = NULL;
    int status;
    /* BOLT prints its progress on standard output, which is dropped, and complaints on stderr. */
    if (!cli_spawn_quietly(words, NULL, &status, &cause) ||
        !g_spawn_check_wait_status(status, &cause))
        pg_fail(error, PG_ERROR_FAILED, "%s failed: %s", words[0], cause->message);
    else if (move(draft, binary, error))
        return TRUE;
    g_unlink(draft);
    return FALSE;
}

static gboolean link_and_record(CliRelinked *relinked, const char *binary, const char *command,
                                const CliRecipe *recipe, const GPtrArray *runs, GError **error)
{
    g_autofree char *plain = unwrap(command);
    pg_say("linking with the order");
    if (!run_link(recipe, plain, error) || !fetch_output(plain, binary, error) ||
        (recipe->after && !run_bolt(recipe, binary, error)))
        return FALSE;
    relinked->pieces = pg_pieces_read(binary, error);
    relinked->runs = g_ptr_array_new_with_free_func((GDestroyNotify)cli_order_run_free);
    for (guint i = 0; relinked->pieces && i < runs->len; i++) {
        CliOrderRun *again = cli_order_run_repeat(runs->pdata[i], relinked->pieces, error);
        if (!again)
            return FALSE;
        g_ptr_array_add(relinked->runs, again);
    }
    return relinked->pieces && move(binary, relinked->path, error);
}

static gboolean check_runs(const char *binary, const GPtrArray *runs, GError **error)
{
    for (guint i = 0; i < runs->len; i++) {
        const CliOrderRun *run = runs->pdata[i];
        g_autofree char *recorded = realpath(run->binary->file->path, NULL);
        if (g_strcmp0(recorded, binary) != 0)
            return pg_fail(error, PG_ERROR_FAILED,
                           "--link runs the recorded command again, but that of %s uses %s, not "
                           "%s; record the file that the link writes",
                           pg_source_name(run->reading.source), run->binary->file->path, binary);
    }
    return TRUE;
}

/* Works as realpath() does, except that the file itself may be missing. */
static char *resolve(const char *path)
{
    char *whole = realpath(path, NULL);
    if (whole)
        return whole;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *real_folder = realpath(folder, NULL);
    g_autofree char *name = g_path_get_basename(path);
    return g_build_filename(real_folder ? real_folder : folder, name, NULL);
}

gboolean cli_relink_check_names(const char *binary, const char *output, GError **error)
{
    g_autofree char *path = resolve(binary);
    g_autofree char *order = resolve(output);
    g_autofree char *original = g_strconcat(path, ORIGINAL_SUFFIX, NULL);
    g_autofree char *ordered = g_strconcat(path, ORDERED_SUFFIX, NULL);
    if (strcmp(order, original) == 0 || strcmp(order, ordered) == 0)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--link needs the name %s for a binary; give -o another for the order",
                       output);
    struct stat file;
    if (lstat(ordered, &file) == 0 &&
        (!S_ISREG(file.st_mode) || pg_file_kind(ordered) != PG_FILE_PROGRAM))
        return pg_fail(
            error, PG_ERROR_USAGE,
            "--link writes the new binary to %s, and that is no earlier binary; move it away",
            ordered);
    if (lstat(original, &file) == 0)
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s is in the way; if a killed --link left it, it is the original, so "
                       "rename it back",
                       original);
    return TRUE;
}

gboolean cli_relink(CliRelinked *relinked, const char *binary, const char *command,
                    const CliRecipe *recipe, const GPtrArray *runs, GError **error)
{
    g_autofree char *path = realpath(binary, NULL);
    if (!path)
        return pg_fail(error, PG_ERROR_IO, "cannot find %s: %s", binary, g_strerror(errno));
    g_autofree char *original = g_strconcat(path, ORIGINAL_SUFFIX, NULL);
    relinked->path = g_strconcat(path, ORDERED_SUFFIX, NULL);
    if (!check_runs(path, runs, error))
        return FALSE;

    cli_spawn_begin();
    gboolean done = move(path, original, error);
    if (done) {
        done = link_and_record(relinked, path, command, recipe, runs, error);
        g_autoptr(GError) stranded = NULL;
        if (!move(original, path, &stranded)) {
            g_clear_error(error);
            g_propagate_error(error, g_steal_pointer(&stranded));
            done = FALSE;
        } else if (!done) {
            pg_say("%s is back as it was", path);
        }
    }
    cli_spawn_end();
    return done;
}
