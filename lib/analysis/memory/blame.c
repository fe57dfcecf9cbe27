#include "lib/analysis/memory/blame.h"

static const char *const LIBRARIES[] = {"libc.so",     "libc-2.",   "ld-linux",    "ld-musl",
                                        "libstdc++",   "libc++",    "libjemalloc", "libtcmalloc",
                                        "libmimalloc", "libpagein-"};
static const char *const STARTS[] = {"operator new",
                                     "std::",
                                     "__gnu_cxx::",
                                     "alloc::",
                                     "<alloc::",
                                     "core::",
                                     "__rust_",
                                     "runtime.",
                                     "__mem",
                                     "__str",
                                     "_int_",
                                     "je_",
                                     "mi_",
                                     "_mi_",
                                     "tc_",
                                     "tcmalloc::",
                                     "palloc",
                                     "AllocSet",
                                     "MemoryContextAlloc"};
static const char *const NAMES[] = {"memset", "memcpy", "memmove", "strdup", "xstrdup", "sbrk"};
static const char *const PARTS[] = {"malloc",  "Malloc",  "calloc",  "Calloc",
                                    "realloc", "Realloc", "memalign"};

gboolean pg_blame_is_plumbing(const PgStackFrame *frame)
{
    if (frame->kind != PG_STACK_FRAME_NATIVE)
        return frame->kind == PG_STACK_FRAME_GAP;
    const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;
    for (size_t i = 0; slash && i < G_N_ELEMENTS(LIBRARIES); i++)
        if (g_str_has_prefix(slash + 1, LIBRARIES[i]))
            return TRUE;
    const char *name = frame->function ?: "";
    /* The name of an instance of a template begins with the type that it returns. */
    name += g_str_has_prefix(name, "void ") ? strlen("void ") : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS); i++)
        if (g_str_has_prefix(name, STARTS[i]))
            return TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        if (g_str_equal(name, NAMES[i]))
            return TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++)
        if (g_strstr_len(name, (gssize)strcspn(name, "(<"), PARTS[i]))
            return TRUE;
    return FALSE;
}

uint32_t pg_blame_choose(const PgSite *sites, uint32_t depth)
{
    for (uint32_t i = 0; i < depth; i++)
        if (sites[i].frame->kind == PG_STACK_FRAME_SCRIPT)
            return i;
    for (uint32_t i = 0; i < depth; i++)
        if (sites[i].frame->function && !pg_blame_is_plumbing(sites[i].frame))
            return i;
    for (uint32_t i = 0; i < depth; i++)
        if (!pg_blame_is_plumbing(sites[i].frame))
            return i;
    return 0;
}

const PgStackFrame *pg_blame_choose_inlined(const PgStackFrame *innermost)
{
    while (innermost->inlined_in && pg_blame_is_plumbing(innermost))
        innermost = innermost->inlined_in;
    return innermost;
}
