/* The input is read as a prefetch plan. What is written of it must read back as the same plan. */
#include <string.h>

#include "lib/base/plan.h"
#include "tests/fuzz/fuzz.h"

/* Returns the plan's text as it is written again, or NULL if it is refused. */
static char *rewrite(const void *data, size_t size_bytes)
{
    g_autofree char *text = g_malloc0(size_bytes + 1);
    memcpy(text, data, size_bytes);
    g_auto(PgFetchPlan) plan = {0};
    char problem[PG_FETCH_PROBLEM_BYTES] = "";
    if (!pg_fetch_plan_parse(&plan, text, size_bytes, problem)) {
        g_assert(*problem);
        return NULL;
    }
    return g_string_free(pg_fetch_plan_text(&plan, "a\ncomment"), FALSE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autofree char *once = rewrite(data, size_bytes);
    g_autofree char *twice = once ? rewrite(once, strlen(once)) : NULL;
    g_assert_cmpstr(once, ==, twice);
    return 0;
}
