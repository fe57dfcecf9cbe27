/* The entry points by which a program takes memory from the kernel, or gives it back. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "preload/huge/anon.h"
#include "preload/huge/shared.h"
#include "preload/huge/start.h"
#include "preload/huge/stranger.h"
#include "preload/huge/watcher.h"

#define PLAIN_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define LEAST_SLICE_BYTES (MIB / 4)

/*
 * For each size of slice, this holds the start of the rest of a huge page that is mapped but not
 * yet handed out.
 */
static uintptr_t rests[3];

/* Allocators such as Python's map a half, a quarter or an eighth of a huge page at a time. */
static void *map_slice(size_t size_bytes)
{
    uintptr_t *rest = &rests[__builtin_ctzl(size_bytes / LEAST_SLICE_BYTES)];
    uintptr_t slice = __atomic_exchange_n(rest, 0, __ATOMIC_ACQ_REL);
    if (!slice)
        slice = (uintptr_t)anon_map_aligned(HUGE_PAGE, READ_WRITE, PLAIN_FLAGS);
    if (slice == (uintptr_t)MAP_FAILED || (slice + size_bytes) % HUGE_PAGE == 0)
        return (void *)slice;
    uintptr_t rival = __atomic_exchange_n(rest, slice + size_bytes, __ATOMIC_ACQ_REL);
    if (rival)
        next.munmap((void *)rival, round_up(rival, HUGE_PAGE) - rival);
    return (void *)slice;
}

/* Returns a mapping in huge pages, or MAP_FAILED if the request is to be passed on as it is. */
static void *try_map(size_t size_bytes, int protection, int flags, bool is_for_allocator)
{
    if ((flags & ~MAP_NORESERVE) != PLAIN_FLAGS || size_bytes < LEAST_SLICE_BYTES ||
        size_bytes > PTRDIFF_MAX)
        return MAP_FAILED;
    if (size_bytes >= HUGE_PAGE)
        return (is_for_allocator ? stranger_map : anon_map_aligned)(size_bytes, protection, flags);
    return protection == READ_WRITE && HUGE_PAGE % size_bytes == 0 ? map_slice(size_bytes)
                                                                   : MAP_FAILED;
}

static void *map(const void *caller, void *address, size_t size_bytes, int protection, int flags,
                 int fd, off64_t offset)
{
    library_start();
    if (shared_is_wanted(size_bytes, protection, flags, fd))
        return shared_map(address, size_bytes, protection, flags, fd, offset);
    bool is_for_allocator = stranger_holds(caller);
    if (!library.anon && !is_for_allocator)
        return next.mmap64(address, size_bytes, protection, flags, fd, offset);
    if (is_for_allocator)
        stranger_note_request();

    int saved_errno = errno;
    void *start = address ? MAP_FAILED : try_map(size_bytes, protection, flags, is_for_allocator);
    if (start == MAP_FAILED) {
        start = next.mmap64(address, size_bytes, protection, flags, fd, offset);
        if (start == MAP_FAILED)
            return MAP_FAILED;
        /*
         * A mapping at an address of the program's choice stays there, and gets as many huge pages
         * as fit in it.
         */
        int ignored_flags = MAP_NORESERVE | MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT;
        if (size_bytes >= HUGE_PAGE && (flags & ~ignored_flags) == PLAIN_FLAGS)
            next.madvise(start, size_bytes, MADV_HUGEPAGE);
    }
    errno = saved_errno;
    return start;
}

EXPORTED void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    /* In a 32-bit program, glibc takes this offset to have no sign. */
    return map(__builtin_return_address(0), addr, len, prot, flags, fd,
               (off64_t)(unsigned long)offset);
}

EXPORTED void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    return map(__builtin_return_address(0), addr, len, prot, flags, fd, offset);
}

EXPORTED void *shmat(int shmid, const void *shmaddr, int shmflg)
{
    library_start();
    return shared_attach(shmid, shmaddr, shmflg);
}

/* Only tcmalloc calls it by this name. glibc's allocator calls one that nothing can replace. */
EXPORTED void *__sbrk(intptr_t increment); /* NOLINT(bugprone-reserved-identifier) */
EXPORTED void *__sbrk(intptr_t increment)  /* NOLINT(bugprone-reserved-identifier) */
{
    library_start();
    bool is_growing = increment > 0 && increment < PTRDIFF_MAX / 2;
    return is_growing && stranger_holds(__builtin_return_address(0))
               ? stranger_grow_break(increment)
               : next.sbrk(increment);
}

EXPORTED int munmap(void *addr, size_t len)
{
    library_start();
    watcher_before_release();
    return next.munmap(addr, len);
}

EXPORTED int madvise(void *addr, size_t len, int advice)
{
    library_start();
    if (advice == MADV_DONTNEED)
        watcher_before_release();
    return next.madvise(addr, len, advice);
}

EXPORTED void _exit(int status)
{
    library_start();
    watcher_before_release();
    next._exit(status);
    __builtin_unreachable();
}
