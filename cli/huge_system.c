#include "huge_system.h"

#include <string.h>
#include <sys/prctl.h>

#define THP "/sys/kernel/mm/transparent_hugepage/"
#define POOL "/sys/kernel/mm/hugepages/hugepages-2048kB/"

/* A new string, which is empty if the file cannot be read. */
static char *read_setting(const char *path)
{
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

CliThpMode cli_thp_mode(const char **reason)
{
    g_autofree char *general = read_setting(THP "enabled");
    g_autofree char *for_size = read_setting(THP "hugepages-2048kB/enabled");
    /* glibc reads only the general setting, and asks for huge pages only if that is `madvise`. */
    if (!*general)
        *reason = "this kernel has no transparent huge pages; try --hugetlb";
    else if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1)
        *reason = "transparent huge pages are switched off for this process, by a parent's "
                  "PR_SET_THP_DISABLE; start it from elsewhere, or try --hugetlb";
    else if (strstr(for_size, "[never]") ||
             (strstr(for_size, "[madvise]") && !strstr(general, "[madvise]")))
        *reason =
            "transparent huge pages of 2 MiB are switched off; as root, write `inherit` to " THP
            "hugepages-2048kB/enabled, or try --hugetlb";
    else if (strstr(general, "[madvise]"))
        return CLI_THP_MADVISE;
    else if (strstr(general, "[always]") || strstr(for_size, "[always]"))
        return CLI_THP_ALWAYS;
    else
        *reason = "transparent huge pages are switched off; as root, write `madvise` to " THP
                  "enabled, or try --hugetlb";
    return CLI_THP_OFF;
}

static int64_t read_count(const char *path)
{
    g_autofree char *text = read_setting(path);
    return g_ascii_strtoll(text, NULL, 10);
}

uint64_t cli_pool_available_pages(void)
{
    int64_t unreserved = read_count(POOL "free_hugepages") - read_count(POOL "resv_hugepages");
    int64_t on_demand =
        read_count(POOL "nr_overcommit_hugepages") - read_count(POOL "surplus_hugepages");
    return MAX(unreserved, 0) + MAX(on_demand, 0);
}
