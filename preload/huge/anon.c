#include "preload/huge/anon.h"

#include <link.h>
#include <sys/mman.h>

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
