#include "agent/tool/rendezvous.h"

#include <elf.h>
#include <pub_tool_aspacehl.h>
#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcproc.h>

#include "agent/tool/loads.h"

#if VG_WORDSIZE == 8
#define ELF(type) Elf64_##type
#else
#define ELF(type) Elf32_##type
#endif

#define MAX_PROGRAM_HEADERS 64
#define MAX_MODULE_MAPPINGS 32

/* A loaded ELF file. The first five fields have the layout of a struct link_map. */
typedef struct Module {
    Addr bias;
    const HChar *path;
    Addr dynamic;
    struct Module *next;
    struct Module *previous;

    Addr header;
    Addr last_segment; /* the page at which the loader maps the file's last segment */
    ULong last_offset;
} Module;

typedef enum {
    RT_CONSISTENT,
    RT_ADD,
    RT_DELETE
} State;

/* This has the layout of a struct r_debug. */
typedef struct {
    Int version;
    Module *first;
    void (*breakpoint)(void);
    State state;
    Addr loader_base;
} Rendezvous;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): debuggers know these. */
extern ELF(Dyn) _DYNAMIC[];
extern const HChar __ehdr_start[];
void _dl_debug_state(void);
Rendezvous _r_debug;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Debuggers put a breakpoint in this function. It has room for a profiler to patch in a jump. */
__asm__(".pushsection .text\n"
        ".globl _dl_debug_state\n"
        ".type _dl_debug_state, @function\n"
        ".balign 16\n"
        "_dl_debug_state:\n"
        ".cfi_startproc\n"
        ".fill 16, 1, 0x90\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size _dl_debug_state, . - _dl_debug_state\n"
        ".popsection");

/* The first entry is the process's executable, and has no name. */
static Module tool = {.path = ""};
static Module *last = &tool;

static void announce(State state)
{
    _r_debug.state = state;
    _dl_debug_state();
}

/* The kernel does the reading, since a mapping beyond its file's end would raise SIGBUS. */
static Bool read_memory(Addr address, void *buffer, SizeT size_bytes)
{
    struct vki_iovec local = {buffer, size_bytes};
    struct vki_iovec remote = {(void *)address, size_bytes};
    SysRes result = PG_ORIGINAL(do_syscall)(__NR_process_vm_readv, VG_(getpid)(), (UWord)&local, 1,
                                            (UWord)&remote, 1, 0, 0, 0);
    return !sr_isError(result) && sr_Res(result) == size_bytes;
}

/*
 * Fills in `module` from the ELF header at the segment's start. Returns False unless the segment
 * begins with the header of an ELF file that could be loaded there.
 */
static Bool read_module(const NSegment *segment, Module *module)
{
    ELF(Ehdr) header;
    ELF(Phdr) entries[MAX_PROGRAM_HEADERS];
    if (segment->offset != 0 || !VG_(am_get_filename)(segment) ||
        !read_memory(segment->start, &header, sizeof header) ||
        VG_(memcmp)(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_phentsize != sizeof entries[0] || header.e_phnum > MAX_PROGRAM_HEADERS ||
        !read_memory(segment->start + header.e_phoff, entries, header.e_phnum * sizeof entries[0]))
        return False;

    *module = (Module){.path = VG_(am_get_filename)(segment), .header = segment->start};
    for (const ELF(Phdr) *entry = entries; entry < entries + header.e_phnum; entry++) {
        if (entry->p_type == PT_DYNAMIC)
            module->dynamic = entry->p_vaddr;
        if (entry->p_type != PT_LOAD || entry->p_filesz == 0)
            continue;
        if (!module->last_segment)
            module->bias = segment->start - (entry->p_vaddr - entry->p_offset);
        module->last_segment = module->bias + VG_PGROUNDDN(entry->p_vaddr);
        module->last_offset = VG_PGROUNDDN(entry->p_offset);
    }
    if (module->dynamic)
        module->dynamic += module->bias;
    return module->last_segment != 0;
}

static Bool is_listed(Addr address)
{
    for (const Module *module = tool.next; module; module = module->next)
        if (module->header <= address && address <= module->last_segment)
            return True;
    return False;
}

static void add(const Module *found)
{
    announce(RT_ADD);
    Module *module = VG_(malloc)("pagein.modules", sizeof *module);
    *module = *found;
    module->path = VG_(strdup)("pagein.modules", found->path);
    module->previous = last;
    last->next = module;
    last = module;
    announce(RT_CONSISTENT);
}

static void drop(Module *module)
{
    announce(RT_DELETE);
    module->previous->next = module->next;
    if (module->next)
        module->next->previous = module->previous;
    else
        last = module->previous;
    announce(RT_CONSISTENT);
    VG_(free)((void *)module->path);
    VG_(free)(module);
}

void pg_rendezvous_start(void)
{
    tool.dynamic = (Addr)_DYNAMIC;
    _r_debug = (Rendezvous){1, &tool, _dl_debug_state, RT_CONSISTENT, (Addr)__ehdr_start};
    for (ELF(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG)
            entry->d_un.d_ptr = (Addr)&_r_debug;

    Int count;
    Addr *starts = VG_(get_segment_starts)(SkFileC, &count);
    Module module;
    for (Int i = 0; i < count; i++)
        if (!is_listed(starts[i]) && read_module(VG_(am_find_nsegment)(starts[i]), &module))
            add(&module);
    VG_(free)(starts);
}

/*
 * A loader maps a file's whole extent, and then each segment over it. The module is complete once
 * its last segment is mapped.
 */
void pg_rendezvous_mapped(Addr start, SizeT size_bytes)
{
    pg_rendezvous_unmapped(start, size_bytes);
    const NSegment *mapped = VG_(am_find_nsegment)(start);
    if (!mapped || mapped->kind != SkFileC || !mapped->hasW || is_listed(start))
        return;
    Addr end = start;
    for (Int i = 0; i < MAX_MODULE_MAPPINGS; i++) {
        const NSegment *below = VG_(am_find_nsegment)(end - 1);
        if (!below || below->kind != SkFileC || below->dev != mapped->dev ||
            below->ino != mapped->ino)
            return;
        Module module;
        if (read_module(below, &module) && module.last_segment == start &&
            module.last_offset == (ULong)mapped->offset + (start - mapped->start)) {
            add(&module);
            pg_loads_record(module.header);
            return;
        }
        end = below->start;
    }
}

void pg_rendezvous_unmapped(Addr start, SizeT size_bytes)
{
    for (Module *module = tool.next, *next; module; module = next) {
        next = module->next;
        if (module->header - start < size_bytes && module->last_segment - start < size_bytes)
            drop(module);
    }
}
