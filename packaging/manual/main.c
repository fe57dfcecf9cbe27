/*
 * The build runs this as `make-manual PACKAGING OUTPUT PROGRAM`. It writes the man pages and
 * completions of a program under OUTPUT, laid out as they are under share/. If PROGRAM is
 * "valgrind", it writes the man page of the Valgrind tool.
 */
#include <stdio.h>

#include "packaging/manual/completion.h"
#include "packaging/manual/man.h"

static gboolean save(const char *output, const char *place, const char *name, const char *text,
                     GError **error)
{
    g_autofree char *folder = g_build_filename(output, place, NULL);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_mkdir_with_parents(folder, 0755);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644, error);
}

static gboolean save_pages(const char *packaging, const char *output, const Help *help,
                           const Help *parent, GError **error)
{
    if (help->repeats_parent)
        return TRUE;
    g_autofree char *name = man_name(help);
    g_autofree char *prose_path = g_strdup_printf("%s/man/%s.roff", packaging, name);
    g_autofree char *prose = NULL;
    if (g_file_test(prose_path, G_FILE_TEST_EXISTS) &&
        !g_file_get_contents(prose_path, &prose, NULL, error))
        return FALSE;
    g_autofree char *page = man_page(help, parent, prose);
    g_autofree char *file = g_strconcat(name, ".1", NULL);
    gboolean saved = save(output, "man/man1", file, page, error);
    for (guint i = 0; saved && i < help->children->len; i++)
        saved = save_pages(packaging, output, help->children->pdata[i], help, error);
    return saved;
}

static gboolean save_completions(const char *packaging, const char *output, const Help *help,
                                 GError **error)
{
    g_autofree char *engine_path = g_build_filename(packaging, "completion.bash", NULL);
    g_autofree char *engine = NULL;
    if (!g_file_get_contents(engine_path, &engine, NULL, error))
        return FALSE;
    g_autofree char *bash = completion_for_bash(help, engine);
    g_autofree char *zsh = completion_for_zsh(help);
    g_autofree char *zsh_name = g_strconcat("_", help->name, NULL);
    return save(output, "bash-completion/completions", help->name, bash, error) &&
           save(output, "zsh/site-functions", zsh_name, zsh, error);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: make-manual PACKAGING OUTPUT PROGRAM\n", stderr);
        return 2;
    }

    g_autoptr(GError) error = NULL;
    gboolean is_tool = g_str_equal(argv[3], "valgrind");
    g_autoptr(Help) help = is_tool ? help_of_tool() : help_of_program(argv[3], &error);
    /* The tool needs no completions of ours: Valgrind's own ask it for its options. */
    if (help && save_pages(argv[1], argv[2], help, NULL, &error) &&
        (is_tool || save_completions(argv[1], argv[2], help, &error)))
        return 0;
    fprintf(stderr, "make-manual: %s\n", error->message);
    return 1;
}
