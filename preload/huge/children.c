/* Says when a program is started that the library will not reach. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "preload/common/exec.h"
#include "preload/huge/obstacle.h"
#include "preload/huge/say.h"
#include "preload/huge/settings.h"
#include "preload/huge/start.h"
#include "preload/huge/watcher.h"

static bool has_setting(char *const *environment, const char *name, const char *part)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, strlen(name)) == 0 && strstr(*environment, part))
            return true;
    return false;
}

void exec_prepare(const char *program, bool searches, char *const *environment)
{
    int saved_errno = errno;
    library_start();
    watcher_before_release();
    const char *obstacle = huge_obstacle_of(program, searches);
    bool is_there = (searches && !strchr(program, '/')) || access(program, X_OK) == 0;
    if (!obstacle && is_there &&
        !(has_setting(environment, "LD_PRELOAD=", HUGE_LIBRARY) &&
          has_setting(environment, "GLIBC_TUNABLES=", "glibc.malloc.hugetlb=")))
        obstacle =
            "is started without pagein's LD_PRELOAD or GLIBC_TUNABLES, so huge pages may "
            "cover only a part of its heap, or none; put `pagein huge run --` right before it";
    if (obstacle)
        say(program, "%s", obstacle);
    errno = saved_errno;
}

EXPORTED int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    exec_prepare(path, false, envp);
    return next.posix_spawn(pid, path, file_actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    exec_prepare(file, true, envp);
    return next.posix_spawnp(pid, file, file_actions, attrp, argv, envp);
}
