#include "cli/footprint/outputs.h"

#include <unistd.h>

#include "cli/footprint/progress.h"
#include "cli/footprint/report.h"
#include "lib/base/error.h"
#include "lib/base/path_walk.h"
#include "lib/bundle/folder.h"
#include "lib/recording/output.h"

static gboolean examine(const char *path, struct stat *status)
{
    int fd = pg_output_descriptor(path);
    return (fd >= 0 ? fstat(fd, status) : stat(path, status)) == 0;
}

static gboolean is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static const char *read_link(const char *path, void *target)
{
    g_free(*(char **)target);
    return *(char **)target = g_file_read_link(path, NULL);
}

/* Returns the real path as a new string. Unlike with realpath(), its last names need not exist. */
static char *resolve(const char *path)
{
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *target = NULL;
    return pg_path_resolve(&(PgPathTree){read_link, NULL, &target}, folder, path, TRUE);
}

/* Returns whether an archive and another output are one place, or one lies within the other. */
static gboolean meets(const char *archive, const char *other)
{
    if (!archive || !other)
        return FALSE;
    struct stat a, b;
    if (examine(archive, &a) && examine(other, &b) && is_same_file(&a, &b))
        return !S_ISCHR(a.st_mode);
    if (pg_output_descriptor(archive) >= 0 || pg_output_descriptor(other) >= 0)
        return pg_output_descriptor(archive) == pg_output_descriptor(other);
    g_autofree char *path = resolve(archive);
    g_autofree char *others = resolve(other);
    return pg_path_is_within(path, others) || pg_path_is_within(others, path);
}

static gboolean check_archive(const CliBundleOutputs *outputs, const char *path,
                              char *const *sources, GError **error)
{
    if (!pg_output_check(path, sources, error))
        return FALSE;
    if (outputs->prints && meets(path, "-"))
        return pg_fail(error, PG_ERROR_USAGE,
                       "an archive on standard output leaves no room for --json or --check");
    if (meets(path, outputs->folder))
        return pg_fail(error, PG_ERROR_USAGE,
                       "cannot write both %s and the folder %s; name places apart from each other",
                       path, outputs->folder);
    return !isatty(pg_output_descriptor(path)) ||
           pg_fail(error, PG_ERROR_USAGE,
                   "an archive is not for a terminal; redirect the output, or name a file");
}

gboolean cli_bundle_outputs_check(const CliBundleOutputs *outputs, char *const *sources,
                                  GError **error)
{
    if (!g_strcmp0(outputs->tar, "") || !g_strcmp0(outputs->image, "") ||
        !g_strcmp0(outputs->folder, ""))
        return pg_fail(error, PG_ERROR_USAGE, "--tar, --oci and --dir each need a name");
    if (outputs->folder && pg_output_descriptor(outputs->folder) >= 0)
        return pg_fail(error, PG_ERROR_USAGE,
                       "a folder cannot be written to a stream; use --tar %s", outputs->folder);
    if (meets(outputs->tar, outputs->image))
        return pg_fail(error, PG_ERROR_USAGE, "--tar and --oci need a file each");
    return (!outputs->prints || pg_output_check("-", sources, error)) &&
           (!outputs->tar || check_archive(outputs, outputs->tar, sources, error)) &&
           (!outputs->image || check_archive(outputs, outputs->image, sources, error));
}

/*
 * Fails if `path` is a file that a run used or that --include adds. An older archive that a run
 * only saw in a listing may be replaced.
 */
static gboolean check_unused(const char *path, const PgBundle *bundle, GError **error)
{
    struct stat output, status;
    if (!path || !examine(path, &output) || !S_ISREG(output.st_mode))
        return TRUE;
    for (guint i = 0; i < bundle->entries->len; i++) {
        const PgBundleEntry *entry = bundle->entries->pdata[i];
        PgNeed need = entry->used ? entry->used->need : PG_NEED_FAILED;
        if ((entry->is_included || entry->is_data || need == PG_NEED_WHOLE ||
             need == PG_NEED_CREATED) &&
            pg_bundle_stat(bundle, entry->path, &status) == 0 && is_same_file(&status, &output))
            return pg_fail(error, PG_ERROR_USAGE,
                           "writing %s would overwrite %s, which %s; name another file",
                           g_str_equal(path, "-") ? "to standard output" : path, entry->path,
                           entry->is_included ? "--include adds"
                           : entry->is_data   ? "--data adds"
                                              : "the run used");
    }
    return TRUE;
}

gboolean cli_bundle_outputs_check_files(const CliBundleOutputs *outputs, const PgBundle *bundle,
                                        GError **error)
{
    return check_unused(outputs->tar, bundle, error) && check_unused(outputs->image, bundle, error);
}

/* Writes a container image, or a plain archive if `settings` is NULL. */
static gboolean write_archive(const PgBundle *bundle, const PgImageSettings *settings,
                              const PgOutput *output, GError **error)
{
    g_auto(CliProgress) shown = {0};
    PgBundleProgress progress = cli_progress_begin(&shown, bundle);
    return settings ? pg_bundle_write_image(bundle, settings, output->stream, output->name,
                                            progress, error)
                    : pg_bundle_write_tar(bundle, output->stream, output->name, progress, error);
}

static gboolean write_folder(const PgBundle *bundle, PgBundleFolder *folder, GError **error)
{
    g_auto(CliProgress) shown = {0};
    return pg_bundle_folder_write(folder, bundle, cli_progress_begin(&shown, bundle), error);
}

gboolean cli_bundle_outputs_write(const CliBundleOutputs *outputs, const PgBundle *bundle,
                                  const PgImageSettings *settings, GError **error)
{
    /* The folder holds signals back, so it is written last and cleared last. */
    g_auto(PgBundleFolder) folder = {0};
    g_auto(PgOutput) tar = {0};
    g_auto(PgOutput) image = {0};
    if ((outputs->folder && !pg_bundle_folder_open(&folder, outputs->folder, error)) ||
        (outputs->tar && !pg_output_open(&tar, outputs->tar, error)) ||
        (outputs->image && !pg_output_open(&image, outputs->image, error)))
        return FALSE;
    if ((outputs->image && !write_archive(bundle, settings, &image, error)) ||
        (outputs->tar && !write_archive(bundle, NULL, &tar, error)) ||
        (outputs->folder && !write_folder(bundle, &folder, error)))
        return FALSE;
    if ((outputs->image && !pg_output_commit(&image, error)) ||
        (outputs->tar && !pg_output_commit(&tar, error)) ||
        (outputs->folder && !pg_bundle_folder_commit(&folder, error)))
        return FALSE;
    g_autofree char *contents = cli_footprint_describe(bundle);
    pg_say("packed %s", contents);
    return TRUE;
}
