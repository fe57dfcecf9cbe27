#include "preload/heap/library.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#include "preload/heap/imports.h"

#define GLIBC_LEAST_BLOCK_BYTES 24

Next next;
Library library;
__thread Thread thread;

static HeapState state;
static uint64_t mapped_bytes;

/* The linker defines these two, and puts the code between them. */
extern INTERNAL const char library_code_start[] __asm__("__ehdr_start");
extern INTERNAL const char library_code_end[] __asm__("_DYNAMIC");

/* These tell the allocators apart. A dlsym() that fails would allocate, and so change the heap. */
extern WEAK void mallctl(void);
extern WEAK void tc_malloc(void);
extern WEAK void mi_malloc(void);

/* The call is made here, since tcmalloc replaces mmap() and munmap(), and so that errno is kept. */
static long call_kernel(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    register uint64_t fourth __asm__("r10") = d;
    register long fifth __asm__("r8") = -1;
    register long sixth __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

void library_send(HeapMessageKind kind, uint64_t a, uint64_t b)
{
    call_kernel(SYS_munmap, HEAP_MESSAGE_ADDRESS, kind, a, b);
}

void library_tell(HeapStatus status, const char *name)
{
    HeapState sent = state;
    sent.status = status;
    if (name)
        memcpy(sent.name, name, strnlen(name, sizeof sent.name - 1));
    library_send(HEAP_MESSAGE_STATE, (uintptr_t)&sent, sizeof sent);
}

void library_give_up(HeapStatus status, const char *name)
{
    library.follows = false;
    library_tell(status, name);
}

/* Returns the address of new pages, or 0 after giving up. */
static uint64_t map_next(size_t size_bytes)
{
    size_bytes = (size_bytes + HEAP_PAGE_BYTES - 1) & -HEAP_PAGE_BYTES;
    uint64_t offset = __atomic_fetch_add(&mapped_bytes, size_bytes, __ATOMIC_RELAXED);
    uint64_t address = HEAP_OWN_START + offset;
    if (offset + size_bytes > HEAP_OWN_BYTES ||
        call_kernel(SYS_mmap, address, size_bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE) !=
            (long)address) {
        library_give_up(HEAP_NO_ROOM, NULL);
        return 0;
    }
    /* Most of the tables are never touched, and a huge page would fill the gaps. */
    call_kernel(SYS_madvise, address, size_bytes, MADV_NOHUGEPAGE, 0);
    return address;
}

uint32_t library_map(size_t size_bytes)
{
    uint64_t address = map_next(size_bytes);
    return address ? (address - HEAP_OWN_START) / HEAP_PAGE_BYTES : 0;
}

static void find_next(void)
{
    FIND_NEXT(malloc);
    FIND_NEXT(calloc);
    FIND_NEXT(realloc);
    FIND_NEXT(free);
    FIND_NEXT(reallocarray);
    FIND_NEXT(memalign);
    FIND_NEXT(aligned_alloc);
    FIND_NEXT(posix_memalign);
    FIND_NEXT(valloc);
    FIND_NEXT(pvalloc);
    FIND_NEXT(_exit);
}

static const char *name_allocator(const char *file)
{
    if (!file)
        return "glibc";
    if (stranger_at(mallctl) == file)
        return "jemalloc";
    if (stranger_at(tc_malloc) == file)
        return "tcmalloc";
    if (stranger_at(mi_malloc) == file)
        return "mimalloc";
    const char *slash = strrchr(file, '/');
    return slash ? slash + 1 : file;
}

/* No second thread can run yet, since pthread_create() allocates. */
void library_start(void)
{
    if (state.nonce)
        return;
    int saved_errno = errno;
    state = (HeapState){.nonce = __rdtsc() | 1,
                        .code_start = (uintptr_t)library_code_start,
                        .code_end = (uintptr_t)library_code_end};
    find_next();
    const char *file = stranger_at(next.malloc);
    const char *unseen = file ? imports_find_unseen(next.malloc) : NULL;
    if (stranger_at(dlsym(RTLD_DEFAULT, "malloc"))) {
        library_give_up(HEAP_BYPASSED, NULL);
    } else if (unseen) {
        library_give_up(HEAP_OWN_CALLS, unseen);
    } else {
        /* The probe must know of the library before it sees the tables' first page. */
        library_tell(HEAP_FOLLOWED, name_allocator(file));
        if (map_next(sizeof(Root))) {
            ROOT->header = (HeapHeader){.inside_offset = (uintptr_t)&thread.is_in_allocator -
                                                         (uintptr_t)__builtin_thread_pointer(),
                                        .own_steps = HEAP_EPOCH_STEP,
                                        .sent_epoch = HEAP_EPOCH_STEP};
            __atomic_store_n(&ROOT->header.nonce, state.nonce, __ATOMIC_RELEASE);
            library.least_block_bytes = file ? 1 : GLIBC_LEAST_BLOCK_BYTES;
            library.follows = true;
        }
    }
    errno = saved_errno;
}

__attribute__((constructor)) static void on_load(void)
{
    library_start();
}
