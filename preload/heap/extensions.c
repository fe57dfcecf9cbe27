/*
 * The entry points that only some programs have a definition of: C++'s operators, and jemalloc's
 * own functions. Each is looked up at its first call.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "preload/heap/blocks.h"

/* No function here takes more than four arguments, and every argument is a word. */
typedef void *Function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

typedef struct {
    const char *name;
    Function *function; /* It is NULL if only files that were loaded privately define it. */
    bool is_sought;
    bool calls_malloc; /* The C++ library's operators lead to the entry points of C. */
} Extension;

#define ENTRY_POINT(identifier, symbol)                                                            \
    static Extension identifier##_next = {.name = (symbol)};                                       \
    EXPORTED Function identifier __asm__(symbol);                                                  \
    void *identifier(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)

#define RETURN_ADDRESS __builtin_return_address(0)

COLD static void seek(Extension *extension)
{
    int saved_errno = errno;
    library_start();
    Function *function = (Function *)dlsym(RTLD_NEXT, extension->name);
    if (!function)
        dlerror();
    const char *file = stranger_at(function);
    const char *base = file ? strrchr(file, '/') : NULL;
    extension->calls_malloc = base && strstr(base, "c++");
    extension->function = function;
    __atomic_store_n(&extension->is_sought, true, __ATOMIC_RELEASE);
    errno = saved_errno;
}

HOT Function *find(Extension *extension)
{
    if (UNLIKELY(!__atomic_load_n(&extension->is_sought, __ATOMIC_ACQUIRE)))
        seek(extension);
    return extension->function;
}

/* Returns the definition that the file of some code has among its own dependencies, or NULL. */
COLD static Function *find_private(const char *name, const void *code)
{
    const char *file = NULL;
    Dl_info place;
    if (dladdr(code, &place))
        file = place.dli_fname;
    void *handle = file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    Function *function = handle ? (Function *)dlsym(handle, name) : NULL;
    dlerror();
    return stranger_at(function) ? function : NULL;
}

/* ---- C++ ---- */

/*
 * Does the work of `new` for a plugin of a C program, whose C++ library only the plugin can see. It
 * leaves a failure to that library, which calls the handler and throws.
 */
static void *new_in_plugin(const Extension *extension, bool is_aligned, const void *code,
                           uintptr_t a, uintptr_t b, uintptr_t c)
{
    void *block = is_aligned ? aligned_alloc(b, a ?: b) : malloc(a ?: 1);
    Function *function = block ? NULL : find_private(extension->name, code);
    return function ? function(a, b, c, 0) : block;
}

#define NEW(identifier, symbol, is_aligned)                                                        \
    ENTRY_POINT(identifier, symbol)                                                                \
    {                                                                                              \
        Function *function = find(&identifier##_next);                                             \
        if (!function)                                                                             \
            return new_in_plugin(&identifier##_next, is_aligned, RETURN_ADDRESS, a, b, c);         \
        if (identifier##_next.calls_malloc)                                                        \
            return function(a, b, c, d);                                                           \
        return blocks_add(IN_ALLOCATOR(function(a, b, c, d)), a, CALLER);                          \
    }

NEW(new_one, "_Znwm", false)
NEW(new_array, "_Znam", false)
NEW(new_one_quiet, "_ZnwmRKSt9nothrow_t", false)
NEW(new_array_quiet, "_ZnamRKSt9nothrow_t", false)
NEW(new_one_aligned, "_ZnwmSt11align_val_t", true)
NEW(new_array_aligned, "_ZnamSt11align_val_t", true)
NEW(new_one_aligned_quiet, "_ZnwmSt11align_val_tRKSt9nothrow_t", true)
NEW(new_array_aligned_quiet, "_ZnamSt11align_val_tRKSt9nothrow_t", true)

static void *delete_block(uintptr_t a, uintptr_t b, uintptr_t c, Extension *extension)
{
    Function *function = find(extension);
    if (!function) {
        free((void *)a);
        return NULL;
    }
    if (!extension->calls_malloc)
        blocks_remove((void *)a);
    return function(a, b, c, 0);
}

#define DELETE(identifier, symbol)                                                                 \
    ENTRY_POINT(identifier, symbol)                                                                \
    {                                                                                              \
        (void)d;                                                                                   \
        return delete_block(a, b, c, &identifier##_next);                                          \
    }

DELETE(delete_one, "_ZdlPv")
DELETE(delete_array, "_ZdaPv")
DELETE(delete_one_sized, "_ZdlPvm")
DELETE(delete_array_sized, "_ZdaPvm")
DELETE(delete_one_quiet, "_ZdlPvRKSt9nothrow_t")
DELETE(delete_array_quiet, "_ZdaPvRKSt9nothrow_t")
DELETE(delete_one_aligned, "_ZdlPvSt11align_val_t")
DELETE(delete_array_aligned, "_ZdaPvSt11align_val_t")
DELETE(delete_one_sized_aligned, "_ZdlPvmSt11align_val_t")
DELETE(delete_array_sized_aligned, "_ZdaPvmSt11align_val_t")
DELETE(delete_one_aligned_quiet, "_ZdlPvSt11align_val_tRKSt9nothrow_t")
DELETE(delete_array_aligned_quiet, "_ZdaPvSt11align_val_tRKSt9nothrow_t")

/* These two are C23's. */
DELETE(c_free_sized, "free_sized")
DELETE(c_free_aligned_sized, "free_aligned_sized")

/* ---- jemalloc ---- */

#define JEMALLOC_ALIGNMENT_BITS 0x3f
#define JEMALLOC_ZERO 0x40

/*
 * Finds a function of jemalloc's, which a plugin may have brought along. Returns NULL if there is
 * no jemalloc at all. The caller has then taken the library's own symbol for a sign of one, and is
 * served by the functions of C.
 */
static Function *find_jemalloc(Extension *extension, const void *code)
{
    if (LIKELY(extension->is_sought))
        return extension->function;
    Extension found = {.name = extension->name};
    extension->function = find(&found) ?: find_private(extension->name, code);
    __atomic_store_n(&extension->is_sought, true, __ATOMIC_RELEASE);
    return extension->function;
}

static void *imitate_mallocx(size_t size_bytes, uintptr_t flags)
{
    size_t alignment = (size_t)1 << (flags & JEMALLOC_ALIGNMENT_BITS);
    void *block =
        alignment > sizeof(void *) ? aligned_alloc(alignment, size_bytes) : malloc(size_bytes);
    return block && flags & JEMALLOC_ZERO ? memset(block, 0, size_bytes) : block;
}

ENTRY_POINT(jemalloc_new, "mallocx")
{
    Function *function = find_jemalloc(&jemalloc_new_next, RETURN_ADDRESS);
    return function ? blocks_add(IN_ALLOCATOR(function(a, b, c, d)), a, CALLER)
                    : imitate_mallocx(a, b);
}

ENTRY_POINT(jemalloc_resize, "rallocx")
{
    Function *function = find_jemalloc(&jemalloc_resize_next, RETURN_ADDRESS);
    if (!function) {
        size_t old_bytes = malloc_usable_size((void *)a);
        void *block = imitate_mallocx(b, c);
        if (block) {
            memcpy(block, (void *)a, old_bytes < b ? old_bytes : b);
            free((void *)a);
        }
        return block;
    }
    ShadowBlock old = blocks_remove((void *)a);
    void *block = blocks_add(IN_ALLOCATOR(function(a, b, c, d)), b, CALLER);
    if (!block)
        blocks_restore((void *)a, old);
    return block;
}

/* This resizes a block where it lies, and returns the size that it then has. */
ENTRY_POINT(jemalloc_stretch, "xallocx")
{
    Function *function = find_jemalloc(&jemalloc_stretch_next, RETURN_ADDRESS);
    blocks_remove((void *)a);
    void *size =
        function ? IN_ALLOCATOR(function(a, b, c, d)) : (void *)malloc_usable_size((void *)a);
    blocks_add((void *)a, (size_t)size, CALLER);
    return size;
}

#define JEMALLOC_FREE(identifier, symbol)                                                          \
    ENTRY_POINT(identifier, symbol)                                                                \
    {                                                                                              \
        (void)d;                                                                                   \
        find_jemalloc(&identifier##_next, RETURN_ADDRESS);                                         \
        return delete_block(a, b, c, &identifier##_next);                                          \
    }

JEMALLOC_FREE(jemalloc_free, "dallocx")
JEMALLOC_FREE(jemalloc_free_sized, "sdallocx")
