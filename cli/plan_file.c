#include "cli/plan_file.h"

#include "lib/base/plan.h"

#define HEAD_BYTES 65536

gboolean cli_is_plan_file(const char *path)
{
    gboolean is_file = !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    FILE *file = is_file ? fopen(path, "re") : NULL;
    if (!file)
        return FALSE;
    g_autofree char *head = g_malloc0(HEAD_BYTES + 1);
    size_t size_bytes = fread(head, 1, HEAD_BYTES, file);
    fclose(file);
    /* A byte order mark, blank lines and comments may stand before the header. */
    return size_bytes &&
           g_regex_match_simple("^(\\xef\\xbb\\xbf)?(\\s|#[^\\n]*+)*+" PG_FETCH_PLAN_HEADER "\\s",
                                head, G_REGEX_RAW, 0);
}
