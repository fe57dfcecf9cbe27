#include "preload/common/symbols.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stddef.h>

const char *stranger_at(const void *function)
{
    struct dl_find_object own;
    struct dl_find_object libc;
    struct dl_find_object found;
    if (_dl_find_object((void *)function, &found) != 0 ||
        _dl_find_object((void *)stranger_at, &own) != 0 ||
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
