#include "order_recipe.h"

#include "formats/bolt_profile.h"
#include "formats/linker_order.h"
#include "stream/output.h"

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

/* Debian has it only under a name with its version. */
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

void cli_recipe_init(CliRecipe *recipe, const PgLinkOrder *order, const char *output)
{
    g_autofree char *folder = g_get_current_dir();
    recipe->linker = order->linker;
    recipe->path =
        g_path_is_absolute(output) ? g_strdup(output) : g_build_filename(folder, output, NULL);
    recipe->flags = pg_linker_order_flags(order->linker, recipe->path);
    if (order->linker == PG_LINKER_MOLD)
        recipe->before = cli_words_with(NULL, "ld.bfd", "-r", "--force-group-allocation", "-T",
                                        recipe->path, NULL);
    if (order->linker != PG_LINKER_BOLT)
        return;
    recipe->functions_path = g_strconcat(recipe->path, ".functions", NULL);
    g_autofree char *bolt = name_bolt();
    g_auto(GStrv) options = pg_bolt_options(order, recipe->path, recipe->functions_path);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, bolt);
    for (GStrv option = options; *option; option++)
        g_strv_builder_add(words, *option);
    recipe->after = g_strv_builder_end(words);
}

void cli_recipe_clear(CliRecipe *recipe)
{
    g_free(recipe->path);
    g_free(recipe->functions_path);
    g_strfreev(recipe->flags);
    g_strfreev(recipe->before);
    g_strfreev(recipe->after);
}

gboolean cli_recipe_write(const CliRecipe *recipe, const PgLinkOrder *order, GError **error)
{
    g_autoptr(GString) text = pg_linker_order_format(order);
    if (order->linker != PG_LINKER_BOLT)
        return pg_output_save(recipe->path, text, error);
    g_autoptr(GString) profile = pg_bolt_format_profile(order);
    return pg_output_save(recipe->path, profile, error) &&
           pg_output_save(recipe->functions_path, text, error);
}
