#include "cli/order/recipe.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/export/bolt_profile.h"
#include "lib/export/linker_order.h"
#include "lib/recording/output.h"

#define NEWEST_BOLT 40
#define OLDEST_BOLT 14

GStrv cli_words_with(GStrv first, ...)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; first && *first; first++)
        g_strv_builder_add(words, *first);
    va_list rest;
    va_start(rest, first);
    for (const char *word; (word = va_arg(rest, const char *));)
        g_strv_builder_add(words, word);
    va_end(rest);
    return g_strv_builder_end(words);
}

/* Returns BOLT's name as a new string. Debian installs it only under a name with its version. */
static char *name_bolt(void)
{
    for (int version = NEWEST_BOLT + 1; version >= OLDEST_BOLT; version--) {
        g_autofree char *name = version > NEWEST_BOLT ? g_strdup("llvm-bolt")
                                                      : g_strdup_printf("llvm-bolt-%d", version);
        g_autofree char *path = g_find_program_in_path(name);
        if (path)
            return g_steal_pointer(&name);
    }
    return g_strdup("llvm-bolt");
}

gboolean cli_recipe_is_stream(const char *output)
{
    struct stat file;
    return pg_output_descriptor(output) >= 0 ||
           (stat(output, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode));
}

static gboolean begins_with(const char *path, const char *start)
{
    g_autofree char *text = NULL;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           g_file_get_contents(path, &text, NULL, NULL) && g_str_has_prefix(text, start);
}

/*
 * Returns the companion's path as a new string, or NULL if the order needs none. An earlier script
 * for lld is renewed even if nothing is left to put in it, since a build may still use it.
 */
static char *name_companion(const CliRecipe *recipe, const PgLinkOrder *order)
{
    if (order->linker == PG_LINKER_BOLT)
        return g_strconcat(recipe->path, ".functions", NULL);
    g_autofree char *script = g_strconcat(recipe->path, ".ld", NULL);
    gboolean is_needed = order->linker == PG_LINKER_LLD && !recipe->is_stream &&
                         (order->renamed_count || begins_with(script, PG_PATTERNS_HEADING));
    return is_needed ? g_steal_pointer(&script) : NULL;
}

void cli_recipe_init(CliRecipe *recipe, const PgLinkOrder *order, const char *output)
{
    g_autofree char *folder = g_get_current_dir();
    recipe->linker = order->linker;
    recipe->is_stream = cli_recipe_is_stream(output);
    recipe->path = g_path_is_absolute(output) || recipe->is_stream
                       ? g_strdup(output)
                       : g_build_filename(folder, output, NULL);
    recipe->companion_path = name_companion(recipe, order);
    const char *named = recipe->is_stream ? "FILE" : recipe->path;
    recipe->flags = pg_linker_order_flags(order->linker, named, recipe->companion_path);
    if (order->linker == PG_LINKER_MOLD)
        recipe->before =
            cli_words_with(NULL, "ld.bfd", "-r", "--force-group-allocation", "-T", named, NULL);
    if (order->linker != PG_LINKER_BOLT)
        return;
    g_autofree char *bolt = name_bolt();
    g_auto(GStrv) options = pg_bolt_options(order, recipe->path, recipe->companion_path);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, bolt);
    for (GStrv option = options; *option; option++)
        g_strv_builder_add(words, *option);
    recipe->after = g_strv_builder_end(words);
}

void cli_recipe_clear(CliRecipe *recipe)
{
    g_free(recipe->path);
    g_free(recipe->companion_path);
    g_strfreev(recipe->flags);
    g_strfreev(recipe->before);
    g_strfreev(recipe->after);
}

/*
 * Fails if the companion would replace a file that pagein did not write. BOLT's list of functions
 * can hold no mark of ours, so the profile beside it vouches for it.
 */
static gboolean check_companion(const CliRecipe *recipe, GError **error)
{
    struct stat file;
    gboolean is_ours = recipe->linker == PG_LINKER_BOLT
                           ? begins_with(recipe->path, PG_BOLT_PROFILE_START)
                           : begins_with(recipe->companion_path, PG_PATTERNS_HEADING);
    return is_ours || lstat(recipe->companion_path, &file) != 0 ||
           pg_fail(error, PG_ERROR_USAGE,
                   "this order needs a second file, %s, and another file has that name; remove it, "
                   "or give -o another name",
                   recipe->companion_path);
}

static gboolean draft(PgOutput *output, const char *path, const GString *text, GError **error)
{
    if (!pg_output_open(output, path, error))
        return FALSE;
    fwrite(text->str, 1, text->len, output->stream);
    /* If the draft could not be written, committing it does nothing but report the failure. */
    return (fflush(output->stream) == 0 && !ferror(output->stream)) ||
           pg_output_commit(output, error);
}

gboolean cli_recipe_write(const CliRecipe *recipe, const PgLinkOrder *order, GError **error)
{
    g_autoptr(GString) text = pg_linker_order_format(order);
    if (!recipe->companion_path)
        return pg_output_save(recipe->path, text, error);
    gboolean is_bolt = order->linker == PG_LINKER_BOLT;
    g_autoptr(GString) other =
        is_bolt ? pg_bolt_format_profile(order) : pg_linker_order_format_patterns(order);
    g_auto(PgOutput) output = {0};
    g_auto(PgOutput) companion = {0};
    return check_companion(recipe, error) &&
           draft(&output, recipe->path, is_bolt ? other : text, error) &&
           draft(&companion, recipe->companion_path, is_bolt ? text : other, error) &&
           pg_output_commit(&output, error) && pg_output_commit(&companion, error);
}
