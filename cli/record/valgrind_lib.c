#include "cli/record/valgrind_lib.h"

#include "cli/command.h"
#include "lib/base/child.h"
#include "lib/base/error.h"

char *cli_find_valgrind_lib(GError **error)
{
    g_autofree char *folder = pg_installed_path(PAGEIN_LIBEXEC);
    g_autofree char *sender = g_build_filename(folder, "pagein-sender", NULL);
    if (g_file_test(sender, G_FILE_TEST_IS_EXECUTABLE))
        return g_steal_pointer(&folder);
    pg_fail(error, PG_ERROR_FAILED,
            "the Valgrind tool is not in %s; install the package pagein-agent, or build with "
            "-DPAGEIN_AGENT=ON",
            folder);
    return NULL;
}

char *cli_find_valgrind(const char *folder)
{
    g_autofree char *link = g_build_filename(folder, "valgrind", NULL);
    g_autofree char *target = g_file_read_link(link, NULL);
    g_autofree char *program = g_canonicalize_filename(target ? target : link, folder);
    /* Debian's valgrind is a script, which would change the command's environment and signals. */
    g_autofree char *launcher = g_strconcat(program, ".bin", NULL);
    return g_strdup(g_file_test(launcher, G_FILE_TEST_IS_EXECUTABLE) ? launcher : program);
}
