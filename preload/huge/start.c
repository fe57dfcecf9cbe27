#include "preload/huge/start.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/huge/anon.h"
#include "preload/huge/forks.h"
#include "preload/huge/heap.h"
#include "preload/huge/say.h"
#include "preload/huge/settings.h"
#include "preload/huge/stranger.h"
#include "preload/huge/text.h"
#include "preload/huge/watcher.h"

static void find_next(void)
{
    FIND_NEXT(malloc);
    FIND_NEXT(calloc);
    FIND_NEXT(realloc);
    FIND_NEXT(free);
    FIND_NEXT(memalign);
    FIND_NEXT(aligned_alloc);
    FIND_NEXT(posix_memalign);
    FIND_NEXT(malloc_usable_size);
    FIND_NEXT(mallopt);
    FIND_NEXT(mallinfo2);
    FIND_NEXT(mmap);
    FIND_NEXT(mmap64);
    FIND_NEXT(munmap);
    FIND_NEXT(madvise);
    FIND_NEXT(shmat);
    /* tcmalloc replaces sbrk() by a function that calls this one. */
    next.sbrk = (__typeof__(next.sbrk))dlsym(RTLD_NEXT, "__sbrk");
    FIND_NEXT(_exit);
    FIND_NEXT(posix_spawn);
    FIND_NEXT(posix_spawnp);
}

void library_start(void)
{
    if (!next.malloc)
        find_next();
    if (library.started || !environ)
        return;
    library.started = true;
    int saved_errno = errno;
    say_start();
    const char *options = getenv(HUGE_OPTIONS_VARIABLE);
    options = options ? options : "";
    library.pool = strstr(options, HUGE_OPTION_POOL);
    library.text = strstr(options, HUGE_OPTION_TEXT);
    library.anon = strstr(options, HUGE_OPTION_ANON);
    library.shared = strstr(options, HUGE_OPTION_SHARED);
    library.unadvised = strstr(options, HUGE_OPTION_UNADVISED);
    stranger_find();
    if (!stranger_at(next.malloc)) {
        heap_start();
        library.shapes_blocks = !library.pool;
    }
    errno = saved_errno;
}

static bool is_first_process(void)
{
    const char *pid = getenv(HUGE_FIRST_PID_VARIABLE);
    return pid && strtol(pid, NULL, 10) == getpid();
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    library_start();
    stranger_check();
    if (library.pool)
        forks_start();
    if (library.anon)
        anon_advise_static_data();
    const char *failure = library.text ? text_move() : NULL;
    if (failure && is_first_process())
        say(program_invocation_short_name, "its code stays in small pages: %s", failure);
    watcher_start();
    errno = saved_errno;
}
