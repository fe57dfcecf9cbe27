#include "cli/order/prelink.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <wordexp.h>

#include "cli/order/spawn.h"
#include "lib/base/error.h"

typedef struct {
    GStrvBuilder *prelink;
    GStrvBuilder *link;
    GPtrArray *folders; /* These are the folders that -L names. */
    const char *object; /* This is the path of the pre-link's output. */
    gboolean has_object;
    gboolean whole_archive;
    gboolean only_static;
} Split;

/*
 * Returns a new path if -lNAME means a static library in a -L folder, and otherwise NULL. So the
 * system's libraries stay out of the pre-link.
 */
static char *find_archive(const Split *split, const char *name)
{
    for (guint i = 0; i < split->folders->len; i++) {
        const char *folder = split->folders->pdata[i];
        g_autofree char *shared = g_strdup_printf("%s/lib%s.so", folder, name);
        g_autofree char *archive = *name == ':' ? g_build_filename(folder, name + 1, NULL)
                                                : g_strdup_printf("%s/lib%s.a", folder, name);
        if (!split->only_static && g_file_test(shared, G_FILE_TEST_EXISTS))
            return NULL;
        if (g_str_has_suffix(archive, ".a") && g_file_test(archive, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&archive);
    }
    return NULL;
}

static void add_input(Split *split, const char *word, const char *path, gboolean is_archive)
{
    g_strv_builder_add(split->prelink,
                       split->whole_archive ? "--whole-archive" : "--no-whole-archive");
    g_strv_builder_add(split->prelink, path);
    if (!split->has_object)
        g_strv_builder_add(split->link, split->object);
    split->has_object = TRUE;
    /* Something that is linked later, such as a shared library, may need another member. */
    if (is_archive && !split->whole_archive)
        g_strv_builder_add(split->link, word);
}

static void note_modes(Split *split, const char *word)
{
    g_auto(GStrv) options = g_strsplit(word, ",", -1);
    for (GStrv option = options; *option; option++) {
        if (g_str_has_suffix(*option, "-whole-archive"))
            split->whole_archive = !g_str_has_suffix(*option, "-no-whole-archive");
        if (!strcmp(*option, "-static") || !strcmp(*option, "-Bstatic"))
            split->only_static = TRUE;
        if (!strcmp(*option, "-Bdynamic"))
            split->only_static = FALSE;
    }
}

static void split_words(Split *split, GStrv words)
{
    for (GStrv word = words; *word; word++)
        if (g_str_has_prefix(*word, "-L") && ((*word)[2] || word[1]))
            g_ptr_array_add(split->folders, (*word)[2] ? *word + 2 : word[1]);
    for (GStrv word = words; *word; word++) {
        gboolean is_file = word > words && **word != '-' && strcmp(word[-1], "-o") != 0;
        g_autofree char *archive =
            g_str_has_prefix(*word, "-l") ? find_archive(split, *word + 2) : NULL;
        note_modes(split, *word);
        if (archive)
            add_input(split, *word, archive, TRUE);
        else if (is_file && (g_str_has_suffix(*word, ".a") || g_str_has_suffix(*word, ".o")))
            add_input(split, *word, *word, g_str_has_suffix(*word, ".a"));
        else
            g_strv_builder_add(split->link, *word);
    }
}

static void add_all(GStrvBuilder *builder, GStrv words)
{
    for (; *words; words++)
        g_strv_builder_add(builder, *words);
}

static gboolean link_through(const char *object, const CliRecipe *recipe, const char *command,
                             GError **error)
{
    g_autoptr(GStrvBuilder) prelink = g_strv_builder_new();
    g_autoptr(GStrvBuilder) link = g_strv_builder_new();
    g_autoptr(GPtrArray) folders = g_ptr_array_new();
    g_auto(GStrv) start = cli_words_with(recipe->before, "-o", object, "--start-group", NULL);
    add_all(prelink, start);

    Split split = {.prelink = prelink, .link = link, .folders = folders, .object = object};
    wordexp_t expanded;
    if (wordexp(command, &expanded, WRDE_SHOWERR) == 0) {
        split_words(&split, expanded.we_wordv);
        wordfree(&expanded);
    }
    if (!split.has_object)
        return pg_fail(error, PG_ERROR_USAGE,
                       "for mold, --link must be one call of the compiler that names its .o files, "
                       "since those are linked in order first");
    g_strv_builder_add(prelink, "--end-group");
    add_all(link, recipe->flags);

    g_auto(GStrv) first = g_strv_builder_end(prelink);
    g_auto(GStrv) second = g_strv_builder_end(link);
    return cli_spawn_step("the pre-link", first, error) &&
           cli_spawn_step("the link", second, error);
}

gboolean cli_link_with_mold(const CliRecipe *recipe, const char *command, GError **error)
{
    /* The object goes beside the order, as it is as large as the program and /tmp may be small. */
    g_autofree char *scratch = g_strconcat(recipe->path, ".XXXXXX", NULL);
    if (!g_mkdtemp(scratch))
        return pg_fail(error, PG_ERROR_IO, "cannot create %s: %s", scratch, g_strerror(errno));
    g_autofree char *object = g_build_filename(scratch, "ordered.o", NULL);
    gboolean linked = link_through(object, recipe, command, error);
    g_unlink(object);
    g_rmdir(scratch);
    return linked;
}
