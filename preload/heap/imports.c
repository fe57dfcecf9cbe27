#include "preload/heap/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

static bool is_unseen(const char *name)
{
    static const char *const verbs[] = {"alloc", "align", "free", "new", "delete", "dup"};
    static const char *const questions[] = {"usable_size", "malloc_size", "good_size", "nallocx",
                                            "stats",       "mallopt",     "new_mode"};
    if (strncmp(name, "mi_", 3) != 0 && strncmp(name, "tc_", 3) != 0)
        return false;
    for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
        if (strstr(name, questions[i]))
            return false;
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strstr(name, verbs[i]))
            return true;
    return false;
}

/* The loader has already added the file's bias to the addresses in its dynamic section. */
static uintptr_t dynamic_value(const struct link_map *file, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = file->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static const char *find_in(const struct link_map *file, ElfW(Sxword) table, ElfW(Sxword) size)
{
    const ElfW(Sym) *symbols = (const void *)dynamic_value(file, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(file, DT_STRTAB);
    const ElfW(Rela) *relocations = (const void *)dynamic_value(file, table);
    /* A dynamic section that is read-only keeps its linked addresses. */
    if ((uintptr_t)symbols < file->l_addr || !relocations)
        return NULL;
    /* The relocations that name no symbol come first, and can be very many. */
    size_t first = table == DT_RELA ? dynamic_value(file, DT_RELACOUNT) : 0;
    for (size_t i = first, count = dynamic_value(file, size) / sizeof *relocations; i < count;
         i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
            is_unseen(names + symbol->st_name))
            return names + symbol->st_name;
    }
    return NULL;
}

const char *imports_find_unseen(const void *allocator)
{
    struct dl_find_object own;
    if (_dl_find_object((void *)allocator, &own) != 0)
        return NULL;
    const struct link_map *file = own.dlfo_link_map;
    while (file->l_prev)
        file = file->l_prev;
    const char *name = NULL;
    for (; file && !name; file = file->l_next)
        if (file != own.dlfo_link_map)
            name = find_in(file, DT_JMPREL, DT_PLTRELSZ) ?: find_in(file, DT_RELA, DT_RELASZ);
    return name;
}
