#include "cli/convert/image_export.h"

#include "cli/plan_file.h"
#include "cli/prefetch/planning.h"
#include "lib/base/error.h"
#include "lib/recording/output.h"

static gboolean get_plan(CliPlanning *planning, char *source, const CliInput *input, GError **error)
{
    if (!cli_is_plan_file(source))
        return cli_planning_make(planning, (char *[]){source, NULL}, input,
                                 (PgFetchStyle){.is_exact = TRUE}, error);
    if (input->filter)
        return pg_fail(error, PG_ERROR_USAGE,
                       "%s is a plan, which cannot be filtered; give %s to `pagein prefetch make`",
                       source, input->words[0]);
    return cli_plan_read(&planning->plan, source, error);
}

static void say_flaws(const PgImageList *list, const PgImageFormat *format, const char *root)
{
    const PgValue endings[PG_IMAGE_FLAW_COUNT] = {
        [PG_IMAGE_ABSENT] = PG_PHRASE("left out, since {} has no such regular file", pg_text(root)),
        [PG_IMAGE_UNREADABLE] = PG_PHRASE(
            "left out, since the path cannot be looked up in {}; run as its owner", pg_text(root)),
        [PG_IMAGE_RESIZED] = PG_PHRASE(
            "listed whole, since the size in {} is another; record that version", pg_text(root)),
        [PG_IMAGE_PAST_END] = pg_text("the ranges that begin past the file's end are left out"),
        [PG_IMAGE_UNSPELLABLE] = PG_PHRASE("left out, since a list for {} cannot hold {}",
                                           pg_text(format->name), pg_text(format->unspellable)),
        [PG_IMAGE_UNRANKED] = pg_text("given the last of mksquashfs's 32,767 priorities, and so "
                                      "placed before the unlisted files, but in no order"),
    };
    for (PgImageFlaw flaw = 0; flaw < PG_IMAGE_FLAW_COUNT; flaw++) {
        size_t count = list->flaws[flaw].count;
        if (!count ||
            (!format->has_ranges && (flaw == PG_IMAGE_RESIZED || flaw == PG_IMAGE_PAST_END)))
            continue;
        g_autofree char *text = pg_value_text(PG_PHRASE(
            "{}{}: {}", pg_text(list->flaws[flaw].first_path),
            pg_if(count > 1, PG_PHRASE(" and {} more", pg_count(count - 1))), endings[flaw]));
        pg_say("%s", text);
    }
}

int cli_export_image_order(const PgImageFormat *format, char *source, const CliInput *input,
                           const char *root, const char *path, GError **error)
{
    if (root && !g_file_test(root, G_FILE_TEST_IS_DIR))
        return pg_fail(error, PG_ERROR_USAGE, "--root needs a folder, and %s is none", root);
    g_auto(PgOutput) output = {0};
    g_auto(CliPlanning) planning = {0};
    if (!pg_output_open(&output, path, error) || !get_plan(&planning, source, input, error))
        return 1;
    g_autoptr(PgImageList) list = pg_image_list_new(&planning.plan, root);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t count = format->append(text, list);
    say_flaws(list, format, root);
    if (!count)
        return pg_fail(error, PG_ERROR_FAILED, "%s reads no file that the list could name%s",
                       source,
                       list->flaws[PG_IMAGE_ABSENT].count
                           ? "; --root must be the folder that the program sees as /"
                           : "");
    fwrite(text->str, 1, text->len, output.stream);
    return pg_output_commit(&output, error) ? planning.is_damaged : 1;
}
