#include "anon.h"

#include <errno.h>
#include <link.h>
#include <sys/mman.h>

#include "shared.h"
#include "stranger.h"

#define PLAIN_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define LEAST_SLICE_BYTES (MIB / 4)

/* For each size of slice, the start of the rest of a huge page that is mapped but not handed out.
 */
static uintptr_t rests[3];

void *anon_map_aligned(size_t size_bytes, int protection, int flags)
{
    size_t whole_bytes = round_up(size_bytes, SMALL_PAGE);
    size_t padded_bytes = whole_bytes + HUGE_PAGE - SMALL_PAGE;
    char *padded = next.mmap(NULL, padded_bytes, protection, flags, -1, 0);
    if (padded == MAP_FAILED)
        return MAP_FAILED;
    char *start = (char *)round_up((uintptr_t)padded, HUGE_PAGE);
    if (start > padded)
        next.munmap(padded, start - padded);
    if (start + whole_bytes < padded + padded_bytes)
        next.munmap(start + whole_bytes, padded + padded_bytes - (start + whole_bytes));
    next.madvise(start, whole_bytes, MADV_HUGEPAGE);
    return start;
}

bool anon_claim(uintptr_t start, size_t size_bytes, int protection, int flags)
{
    void *got =
        next.mmap((void *)start, size_bytes, protection, flags | MAP_FIXED_NOREPLACE, -1, 0);
    if (got != MAP_FAILED && got != (void *)start)
        next.munmap(got, size_bytes);
    return got == (void *)start;
}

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

/* MAP_FAILED if the request is to be passed on as it is. */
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
        /* A mapping at an address of the program's choice stays there, and gets what fits. */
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

static int advise_object(struct dl_phdr_info *object, size_t size __attribute__((unused)),
                         void *data __attribute__((unused)))
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t first = round_up(start + segment->p_filesz, HUGE_PAGE);
        uintptr_t end = round_down(start + segment->p_memsz, HUGE_PAGE);
        if (segment->p_type == PT_LOAD && first < end)
            next.madvise((void *)first, end - first, MADV_HUGEPAGE);
    }
    return 0;
}

void anon_advise_static_data(void)
{
    dl_iterate_phdr(advise_object, NULL);
}
