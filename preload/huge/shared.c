/*
 * --shared: transparent huge pages for shared memory. Most machines give it none at a fault, and a
 * tmpfs has a setting of its own. MADV_COLLAPSE overrides both, so the memory is filled at once.
 */
#include "preload/huge/shared.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>

#include "preload/huge/anon.h"
#include "preload/huge/say.h"
#include "preload/huge/settings.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static bool fits_in_memory(size_t size_bytes)
{
    struct sysinfo memory;
    return sysinfo(&memory) == 0 && size_bytes / memory.mem_unit <= memory.totalram / 2;
}

/*
 * Fills a shared mapping with huge pages. `start` must lie as far into a huge page as the offset
 * that it maps does.
 */
static void fill(char *start, size_t size_bytes)
{
    static bool has_said;
    char *first = (char *)round_up((uintptr_t)start, HUGE_PAGE);
    char *end = (char *)round_down((uintptr_t)start + size_bytes, HUGE_PAGE);
    const char *failure = NULL;
    next.madvise(start, size_bytes, MADV_HUGEPAGE);
    if (!fits_in_memory(size_bytes))
        failure = "it is over half of the machine's memory, which is too much to fill at once";
    for (char *region = first; !failure && region < end; region += HUGE_PAGE) {
        /* A collapse needs one page to start from. This fails past the end of a file. */
        if (next.madvise(region, SMALL_PAGE, MADV_POPULATE_READ) != 0)
            break;
        if (next.madvise(region, HUGE_PAGE, MADV_COLLAPSE) != 0 && errno == EINVAL)
            failure = "the kernel refuses to collapse it; see shmem_enabled in "
                      "/sys/kernel/mm/transparent_hugepage";
    }
    if (failure && !__atomic_exchange_n(&has_said, true, __ATOMIC_RELAXED))
        say(program_invocation_short_name, "its shared memory may stay in small pages: %s",
            failure);
}

bool shared_is_wanted(size_t size_bytes, int protection, int flags, int fd)
{
    struct statfs64 system;
    if (!library.shared || !(flags & MAP_SHARED) || flags & MAP_HUGETLB ||
        !(protection & PROT_READ) || size_bytes < HUGE_PAGE || size_bytes > PTRDIFF_MAX)
        return false;
    return flags & MAP_ANONYMOUS || (fstatfs64(fd, &system) == 0 && system.f_type == TMPFS_MAGIC);
}

/*
 * Returns a free address with room for `size_bytes`, which lies as far into a huge page as `offset`
 * does. Returns NULL if there is none.
 */
static char *find_room(size_t size_bytes, off64_t offset)
{
    size_t lead_bytes = offset % HUGE_PAGE;
    char *room = anon_map_aligned(lead_bytes + size_bytes, PROT_NONE, ANONYMOUS);
    if (room == MAP_FAILED)
        return NULL;
    next.munmap(room, lead_bytes + size_bytes);
    return room + lead_bytes;
}

void *shared_map(void *address, size_t size_bytes, int protection, int flags, int fd,
                 off64_t offset)
{
    int saved_errno = errno;
    offset = flags & MAP_ANONYMOUS && offset % SMALL_PAGE == 0 ? 0 : offset;
    /* The room is only a hint, since another thread may take it first. */
    if (!address && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)))
        address = find_room(size_bytes, offset);
    char *start = next.mmap64(address, size_bytes, protection, flags, fd, offset);
    if (start == MAP_FAILED)
        return MAP_FAILED;
    if (((uintptr_t)start - offset) % HUGE_PAGE == 0)
        fill(start, size_bytes);
    errno = saved_errno;
    return start;
}

void *shared_attach(int shmid, const void *shmaddr, int shmflg)
{
    int saved_errno = errno;
    struct shmid_ds segment;
    bool is_wanted = library.shared && !shmaddr && !(shmflg & SHM_REMAP) &&
                     shmctl(shmid, IPC_STAT, &segment) == 0 && segment.shm_segsz >= HUGE_PAGE;
    char *room = is_wanted ? find_room(segment.shm_segsz, 0) : NULL;
    bool is_attached = room && next.shmat(shmid, room, shmflg) == room;
    if (is_attached)
        fill(room, segment.shm_segsz);
    errno = saved_errno;
    return is_attached ? room : next.shmat(shmid, shmaddr, shmflg);
}
