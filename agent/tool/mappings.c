#include "agent/tool/mappings.h"

#include <pub_tool_aspacehl.h>
#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_machine.h>
#include <pub_tool_tooliface.h>

#include "agent/tool/code/calls.h"
#include "agent/tool/code/pages.h"
#include "agent/tool/rendezvous.h"
#include "agent/tool/socket.h"

/* Valgrind's headers lack these. */
#define O_PATH 010000000
#define MADV_DONTNEED 4
#define MADV_REMOVE 9
#define MADV_DONTNEED_LOCKED 24

#ifdef VGA_x86
#define NR_MMAP __NR_mmap2
#else
#define NR_MMAP __NR_mmap
#endif

/* The mmap or mremap under way, if any. Valgrind keeps its lock throughout one. */
static struct {
    Int fd;
    Bool shared;
    Bool is_remap;
} mmap_call = {.fd = -1};

static UChar protection_of(Bool readable, Bool writable, Bool executable)
{
    return (readable ? VKI_PROT_READ : 0) | (writable ? VKI_PROT_WRITE : 0) |
           (executable ? VKI_PROT_EXEC : 0);
}

static void record_mapping(Addr start, SizeT size_bytes, UChar protection, RingMapping mapping,
                           const HChar *path)
{
    struct {
        RingMapping mapping;
        HChar path[VKI_PATH_MAX];
    } payload;
    payload.mapping = mapping;
    SizeT path_bytes = VG_MIN(VG_(strlen)(path), sizeof payload.path);
    VG_(memcpy)(payload.path, path, path_bytes);
    pg_calls_forget_code(start, size_bytes);
    pg_pages_forget(start, start + size_bytes - 1);
    pg_record(
        (RingRecord){
            .type = RECORD_MAP, .detail = protection, .address = start, .other = size_bytes},
        &payload, sizeof mapping + path_bytes);
}

/*
 * The sender reads the file through this descriptor, so a deleted file or a memfd has names too.
 * It must be O_PATH: closing any other kind would drop the program's POSIX locks on the file.
 */
static Bool send_file(const HChar *path)
{
    Int fd = VG_(fd_open)(path, O_PATH | PG_CLOEXEC, 0);
    if (fd < 0)
        return False;
    Bool sent = pg_channel_send_descriptor(fd);
    VG_(close)(fd);
    return sent;
}

static Bool is_valgrinds(const NSegment *segment, const HChar *path)
{
    return VG_(am_find_nsegment)((Addr)VG_(trampoline_stuff_start)) == segment ||
           VG_(strncmp)(VG_(basename)(path), "vgpreload_", 10) == 0;
}

/* `opener` is a path that leads to the mapped file now, or NULL. */
static void record_part(const NSegment *segment, Addr start, SizeT size_bytes, const HChar *opener)
{
    RingMapping mapping = {
        .kind = RING_ANON, .shared = mmap_call.shared, .extends = mmap_call.is_remap};
    const HChar *path = VG_(am_get_filename)(segment);
    if (segment->kind == SkShmC) {
        mapping.kind = RING_SYSTEM_V;
        mapping.shared = True;
    } else if (segment->kind == SkFileC) {
        mapping.kind = RING_FILE;
        mapping.offset = segment->offset + (start - segment->start);
        mapping.device = segment->dev;
        mapping.inode = segment->ino;
        mapping.valgrind = path && is_valgrinds(segment, path);
        mapping.has_descriptor = opener && send_file(opener);
    }
    record_mapping(start, size_bytes, protection_of(segment->hasR, segment->hasW, segment->hasX),
                   mapping, path ? path : "");
}

static void record_initial(ThreadId thread)
{
    Addr stack_end = VG_(thread_get_stack_max)(thread) + 1;
    Addr stack_start = VG_PGROUNDDN(stack_end - VG_(thread_get_stack_size)(thread));
    /* A program that was run from a memfd has no path. */
    struct vg_stat program = {0};
    HChar opener[32];
    VG_(fstat)(VG_(cl_exec_fd), &program);
    VG_(sprintf)(opener, "/proc/self/fd/%d", VG_(cl_exec_fd));
    Int count;
    Addr *starts = VG_(get_segment_starts)(SkFileC | SkAnonC | SkShmC, &count);
    for (Int i = 0; i < count; i++) {
        const NSegment *segment = VG_(am_find_nsegment)(starts[i]);
        /* The heap's first page is there already, perhaps merged with the .bss, but is unused. */
        Bool holds_heap = segment->start <= VG_(brk_base) && VG_(brk_base) <= segment->end;
        Addr end = holds_heap ? VG_PGROUNDUP(VG_(brk_base)) : segment->end + 1;
        Bool is_program = segment->kind == SkFileC && segment->ino == program.ino;
        if (end > segment->start && end != stack_end)
            record_part(segment, segment->start, end - segment->start,
                        is_program ? opener : VG_(am_get_filename)(segment));
    }
    VG_(free)(starts);
    record_mapping(stack_start, stack_end - stack_start, protection_of(True, True, False),
                   (RingMapping){.kind = RING_STACK}, "");
}

static void mapped(Addr start, SizeT size_bytes, Bool readable __attribute__((unused)),
                   Bool writable __attribute__((unused)), Bool executable __attribute__((unused)),
                   ULong debug_info __attribute__((unused)))
{
    HChar opener[32];
    VG_(sprintf)(opener, "/proc/self/fd/%d", mmap_call.fd);
    const NSegment *segment = VG_(am_find_nsegment)(start);
    if (segment && size_bytes > 0)
        record_part(segment, start, VG_PGROUNDUP(size_bytes), mmap_call.fd >= 0 ? opener : NULL);
    pg_rendezvous_mapped(start, VG_PGROUNDUP(size_bytes));
}

static void release(RingRecordType type, Addr start, SizeT size_bytes)
{
    if (size_bytes == 0)
        return;
    pg_calls_forget_code(start, size_bytes);
    pg_pages_forget(start, start + size_bytes - 1);
    pg_record((RingRecord){.type = type, .address = start, .other = VG_PGROUNDUP(size_bytes)}, NULL,
              0);
}

static void unmapped(Addr start, SizeT size_bytes)
{
    release(RECORD_UNMAP, start, size_bytes);
    pg_rendezvous_unmapped(start, VG_PGROUNDUP(size_bytes));
}

static void protected(Addr start, SizeT size_bytes, Bool readable, Bool writable, Bool executable)
{
    pg_record((RingRecord){.type = RECORD_PROTECT,
                           .detail = protection_of(readable, writable, executable),
                           .address = start,
                           .other = size_bytes},
              NULL, 0);
}

static void remapped(Addr from, Addr to, SizeT size_bytes)
{
    pg_pages_copy(from, to, size_bytes);
    pg_record(
        (RingRecord){.type = RECORD_REMAP, .address = from, .new_address = to, .other = size_bytes},
        NULL, 0);
}

/* The break moves by bytes, but the page that it lies in stays. */
static SizeT whole_pages_between(Addr start, SizeT size_bytes)
{
    return VG_PGROUNDUP(start + size_bytes) - VG_PGROUNDUP(start);
}

static void heap_grew(Addr start, SizeT size_bytes, ThreadId thread __attribute__((unused)))
{
    if (whole_pages_between(start, size_bytes) > 0)
        record_mapping(VG_PGROUNDUP(start), whole_pages_between(start, size_bytes),
                       protection_of(True, True, False), (RingMapping){.kind = RING_HEAP}, "");
}

static void heap_shrank(Addr start, SizeT size_bytes)
{
    unmapped(VG_PGROUNDUP(start), whole_pages_between(start, size_bytes));
}

void pg_mappings_start(ThreadId thread)
{
    record_initial(thread);
    pg_rendezvous_start();
    VG_(track_new_mem_mmap)(mapped);
    VG_(track_die_mem_munmap)(unmapped);
    VG_(track_change_mem_mprotect)(protected);
    VG_(track_copy_mem_remap)(remapped);
    VG_(track_new_mem_brk)(heap_grew);
    VG_(track_die_mem_brk)(heap_shrank);
}

void pg_mappings_before_syscall(UInt number, const UWord *arguments)
{
    mmap_call.is_remap = number == __NR_mremap;
    if (number != NR_MMAP)
        return;
    mmap_call.shared = (arguments[3] & VKI_MAP_SHARED) != 0;
    mmap_call.fd = arguments[4];
}

void pg_mappings_after_syscall(UInt number, const UWord *arguments, SysRes result)
{
    mmap_call.shared = mmap_call.is_remap = False;
    mmap_call.fd = -1;
    /* Valgrind tells a tool nothing of madvise. After ENOMEM the mapped parts were still advised.
     */
    if (number == __NR_madvise && (!sr_isError(result) || sr_Err(result) == VKI_ENOMEM) &&
        (arguments[2] == MADV_DONTNEED || arguments[2] == MADV_DONTNEED_LOCKED ||
         arguments[2] == MADV_REMOVE))
        release(RECORD_FORGET, arguments[0], arguments[1]);
}
