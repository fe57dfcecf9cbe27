#include "lib/analysis/huge/origin.h"

#include <inttypes.h>
#include <string.h>

#define HEADER_BYTES 64
#define THREAD_CONTROL_BYTES (UINT64_C(64) << 10)
#define ARENA_ALIGNMENT (UINT64_C(1) << 20)

/*
 * Returns the name of the C library's function at an address, or "" if the name is not known.
 * Returns NULL if the address lies outside the C library.
 */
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
    /* memset() also writes to the start first, but a block's size is a round one plus a header. */
    gboolean is_malloc = *function ? strstr(function, "malloc") != NULL
                                   : offset > 0 || mapping->size_bytes % THREAD_CONTROL_BYTES != 0;
    return is_malloc && offset < HEADER_BYTES ? PG_ORIGIN_MALLOC_BLOCK : PG_ORIGIN_PROGRAM;
}

static gboolean has_no_name(const PgMapping *mapping)
{
    return !mapping->file || g_str_has_prefix(mapping->file->path, "/dev/zero");
}

gboolean pg_origin_names_shared_memory(const char *name)
{
    static const char *const starts[] = {"[",       "/dev/zero", "/SYSV",
                                         "/memfd:", "/dev/shm/", "/run/shm/"};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(name, starts[i]))
            return TRUE;
    return FALSE;
}

char *pg_origin_identity(const PgMapping *mapping)
{
    const PgFile *file = mapping->file;
    /* Valgrind does not say which System V segment is attached, so its size has to tell. */
    if (!file && g_strcmp0(mapping->name, "[shm]") == 0)
        return g_strdup_printf("segment %" PRIu64, mapping->size_bytes);
    if (has_no_name(mapping))
        return NULL;
    if (!mapping->shared)
        return g_strdup_printf("code %" PRIu32 " %" PRIu64, file->id, mapping->offset);
    /*
     * The path changes when the file is removed, so the inode identifies it. The path is needed
     * only for the first System V segment, whose inode is 0.
     */
    return g_strdup_printf("memory %" PRIu64 " %" PRIu64 " %s", file->device, file->inode,
                           file->inode ? "" : file->path);
}

const char *pg_origin_allocator_in(const PgMapping *mapping)
{
    static const char *const libraries[] = {"/libjemalloc", "/libmimalloc", "/libtcmalloc"};
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
        if (strstr(mapping->file->path, libraries[i]))
            return libraries[i] + strlen("/lib");
    return NULL;
}
