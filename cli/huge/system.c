#include "cli/huge/system.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "preload/huge/settings.h"

#define THP "/sys/kernel/mm/transparent_hugepage/"
#define FOR_SIZE THP "hugepages-2048kB/"
#define WRITE(word, path) "echo " word " | sudo tee " path

/* PR_GET_THP_DISABLE returns these values. The second bit came with Linux 6.18. */
#define DISABLED 1
#define DISABLED_EXCEPT_ADVISED 3

char *cli_read_setting(const char *path)
{
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static gboolean is_chosen(const char *path, const char *choice)
{
    g_autofree char *choices = cli_read_setting(path);
    return strstr(choices, choice) != NULL;
}

/* From Linux 6.8, the setting for one size overrides the general one, unless it inherits that. */
static gboolean has_own_setting(const char *path_for_size)
{
    return is_chosen(path_for_size, "[") && !is_chosen(path_for_size, "[inherit]");
}

static void read_mode(CliThp *thp)
{
    gboolean is_overridden = has_own_setting(FOR_SIZE "enabled");
    const char *path = is_overridden ? FOR_SIZE "enabled" : THP "enabled";
    int disabled = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0);
    if (!is_chosen(path, "["))
        thp->off = (CliHindrance){"there is no " THP "enabled",
                                  "mount /sys, or use a kernel with CONFIG_TRANSPARENT_HUGEPAGE"};
    else if (is_chosen(path, "[never]") && is_overridden)
        thp->off = (CliHindrance){"transparent huge pages of 2 MiB are switched off",
                                  WRITE("madvise", FOR_SIZE "enabled")};
    else if (is_chosen(path, "[never]"))
        thp->off = (CliHindrance){"transparent huge pages are switched off",
                                  WRITE("madvise", THP "enabled")};
    else if (disabled == DISABLED)
        thp->off = (CliHindrance){
            "transparent huge pages are switched off for this process and its children",
            "start from a shell whose ancestors did not set PR_SET_THP_DISABLE"};
    else if (is_chosen(path, "[always]") && disabled != DISABLED_EXCEPT_ADVISED)
        thp->mode = CLI_THP_ALWAYS;
    else
        thp->mode = CLI_THP_MADVISE;
}

/* MADV_COLLAPSE overrides every setting but `deny`. Older kernels refuse even an empty range. */
static CliHindrance hindrance_of_shared(void)
{
    gboolean can_collapse = madvise(NULL, 0, MADV_COLLAPSE) == 0;
    if (is_chosen(THP "shmem_enabled", "[deny]") ||
        (!can_collapse && is_chosen(THP "shmem_enabled", "[never]")))
        return (CliHindrance){"huge pages are switched off for shared memory",
                              WRITE("advise", THP "shmem_enabled")};
    return (CliHindrance){0};
}

CliThp cli_thp_read(void)
{
    g_autofree char *max_ptes_none = cli_read_setting(THP "khugepaged/max_ptes_none");
    CliThp thp = {
        .glibc_advises = is_chosen(THP "enabled", "[madvise]"),
        .max_ptes_none = *max_ptes_none ? g_ascii_strtoull(max_ptes_none, NULL, 10) : UINT32_MAX,
        .shared = hindrance_of_shared(),
    };
    read_mode(&thp);
    if (is_chosen(THP "defrag", "[never]") || is_chosen(THP "defrag", "[defer]"))
        thp.defrag = (CliHindrance){"the kernel does not compact memory for a huge page that is "
                                    "asked for, so fragmented memory gives small ones",
                                    WRITE("madvise", THP "defrag")};
    return thp;
}
