#include "analysis/huge_origin.h"

#include <string.h>

#define HEADER_BYTES 64
#define THREAD_CONTROL_BYTES (UINT64_C(64) << 10)
#define ARENA_ALIGNMENT (UINT64_C(1) << 20)

/* The function's name, which is "" if it is not known; NULL outside the C library. */
static const char *libc_function_at(const PgProcess *process, uint64_t address)
{
    const PgMapping *code = pg_process_mapping(process, address);
    if (!code || !code->file ||
        !(strstr(code->file->path, "/libc.so") || strstr(code->file->path, "/libc-2.")))
        return NULL;
    const PgSymbol *symbol = pg_mapping_find_symbol(code, PG_SYMBOL_FUNCTION, address);
    return symbol ? symbol->name : "";
}

PgMappingOrigin pg_origin_of_mapping(const PgProcess *process, const PgMapping *mapping,
                                     const PgEvent *first)
{
    const char *function = libc_function_at(process, first->ip);
    uint64_t offset = first->address - mapping->start;
    if (!function || first->access == PG_ACCESS(KERNEL_WRITE))
        return PG_ORIGIN_PROGRAM;
    if (mapping->size_bytes - offset < THREAD_CONTROL_BYTES && offset >= HEADER_BYTES &&
        first->address % ARENA_ALIGNMENT >= HEADER_BYTES)
        return PG_ORIGIN_THREAD_STACK;
    /* An arena is cut out of a larger reservation. */
    if (mapping->protection == PROT_NONE || strstr(function, "heap"))
        return first->address % ARENA_ALIGNMENT < HEADER_BYTES &&
                       (!*function || strstr(function, "heap"))
                   ? PG_ORIGIN_MALLOC_ARENA
                   : PG_ORIGIN_PROGRAM;
    if (offset < HEADER_BYTES && strcmp(function, "sysmalloc") == 0)
        return PG_ORIGIN_MALLOC_STAND_IN;
    /* memset() too begins at the start; but a block has a header on top of a round size. */
    gboolean is_malloc = *function ? strstr(function, "malloc") != NULL
                                   : offset > 0 || mapping->size_bytes % THREAD_CONTROL_BYTES != 0;
    return is_malloc && offset < HEADER_BYTES ? PG_ORIGIN_MALLOC_BLOCK : PG_ORIGIN_PROGRAM;
}

gboolean pg_origin_is_mremap(const PgProcess *process, uint64_t address)
{
    const char *function = libc_function_at(process, address);
    return function && strstr(function, "mremap");
}
