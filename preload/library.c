#include "library.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "anon.h"
#include "heap.h"
#include "say.h"
#include "settings.h"
#include "text.h"
#include "watcher.h"

#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

Next next;
Library library;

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
    FIND_NEXT(execve);
    FIND_NEXT(execvpe);
    FIND_NEXT(execveat);
    FIND_NEXT(fexecve);
    FIND_NEXT(posix_spawn);
    FIND_NEXT(posix_spawnp);
}

/* The file that defines a function, if that is neither the C library nor this one. */
static const char *stranger_at(const void *function)
{
    struct dl_find_object own;
    struct dl_find_object libc;
    struct dl_find_object found;
    if (_dl_find_object((void *)function, &found) != 0 || _dl_find_object(&library, &own) != 0 ||
        _dl_find_object((void *)gnu_get_libc_version(), &libc) != 0 ||
        found.dlfo_link_map == own.dlfo_link_map || found.dlfo_link_map == libc.dlfo_link_map)
        return NULL;
    /* A program that takes a function's address has a stub for it, which is no definition. */
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    if (!dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_shndx == SHN_UNDEF)
        return NULL;
    return place.dli_fname;
}

static void say_if_another_allocator(void)
{
    static const char *const names[] = {"malloc", "calloc", "realloc", "malloc_usable_size"};
    const char *file = stranger_at(next.malloc);
    for (size_t i = 0; !file && i < sizeof names / sizeof *names; i++)
        file = stranger_at(dlsym(RTLD_DEFAULT, names[i]));
    if (file)
        say(program_invocation_short_name,
            "has another allocator, in %s; what that does not take from glibc's stays as "
            "it was. Use its own option for huge pages%s",
            file, library.anon ? "" : ", or add --anon");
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
    library.always = strstr(options, HUGE_OPTION_ALWAYS);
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
    say_if_another_allocator();
    if (library.anon)
        anon_advise_static_data();
    const char *failure = library.text ? text_move() : NULL;
    if (failure && is_first_process())
        say(program_invocation_short_name, "its code stays in small pages: %s", failure);
    watcher_start();
    errno = saved_errno;
}
