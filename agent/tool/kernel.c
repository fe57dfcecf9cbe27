/*
 * Valgrind announces what a system call may read before it runs, and what it wrote afterwards. Both
 * can be more than the kernel transferred, so they are held until the result is known. Its accounts
 * are written for Memcheck, and those that name the wrong memory are corrected here.
 */
#include "agent/tool/kernel.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_xarray.h>

#include "agent/tool/code/pages.h"
#include "agent/tool/code/segment.h"

#define SYSCALL_INSTRUCTION_BYTES 2
#define SYSCALL_ARGUMENTS 6

typedef enum {
    WHOLE,   /* an argument, such as a path */
    COUNTED, /* data, of which the result says how many bytes went */
    MESSAGE, /* part of a sendmmsg, whose result says how many messages went */
} Extent;

typedef struct {
    Addr address;
    SizeT size_bytes;
    RingAccess access;
    Extent extent;
    Word message;
} Transfer;

typedef struct {
    Addr ip;
    UInt number;
    UWord arguments[SYSCALL_ARGUMENTS];
    XArray *transfers;
    Addr counted_output; /* a buffer that Valgrind will call fully written */
} Call;

static Call *calls; /* by ThreadId */

/*
 * Only Valgrind's descriptions tell the counted arguments from the others. These lists hold a part
 * of each such description.
 */
static const HChar *const counted_inputs[] = {"write(buf)", "pwrite64(buf)", "(vector[",
                                              "msg_iov[",   "vmsplice(iov[", "writev(lvec[",
                                              "send(msg)",  "sendto(msg)",   NULL};
static const HChar *const counted_outputs[] = {"recv(buf)",          "recvfrom(buf)", "getrandom(",
                                               "sched_getaffinity(", "syslog(bufp)",  NULL};

static Bool is_one_of(const HChar *description, const HChar *const *parts)
{
    while (*parts && !VG_(strstr)(description, *parts))
        parts++;
    return *parts != NULL;
}

static Call *call_of(ThreadId thread)
{
    if (!calls)
        calls = VG_(calloc)("pagein.calls", VG_N_THREADS, sizeof *calls);
    if (!calls[thread].transfers)
        calls[thread].transfers =
            VG_(newXA)(VG_(malloc), "pagein.calls", VG_(free), sizeof(Transfer));
    return &calls[thread];
}

static Bool is_for_syscall(CorePart part)
{
    return part == Vg_CoreSysCall || part == Vg_CoreSysCallArgInMem;
}

/* The kernel stops at the first page that it may not access. */
static void report(Addr address, SizeT size_bytes, RingAccess access, Addr ip)
{
    UInt protection = access == RING_KERNEL_WRITE ? VKI_PROT_WRITE : VKI_PROT_READ;
    PgOrigin origin = pg_origin_at(ip);
    while (size_bytes > 0 && VG_(am_is_valid_for_client)(address, 1, protection)) {
        SizeT part_bytes =
            VG_MIN(size_bytes - 1, VG_(am_find_nsegment)(address)->end - address) + 1;
        pg_segments_check_interval();
        pg_pages_access(address, part_bytes, access, &origin, False);
        address += part_bytes;
        size_bytes -= part_bytes;
    }
}

static void will_read(CorePart part, ThreadId thread, const HChar *description, Addr address,
                      SizeT size_bytes)
{
    if (!is_for_syscall(part))
        return;
    Transfer transfer = {address, size_bytes, RING_KERNEL_READ, WHOLE, 0};
    const HChar *message = VG_(strstr)(description, "sendmsg(mmsg[");
    if (message) {
        transfer.extent = MESSAGE;
        transfer.message = VG_(strtoll10)(VG_(strchr)(message, '[') + 1, NULL);
    } else if (is_one_of(description, counted_inputs)) {
        transfer.extent = COUNTED;
    }
    VG_(addToXA)(call_of(thread)->transfers, &transfer);
}

static void will_read_string(CorePart part, ThreadId thread, const HChar *description, Addr address)
{
    Addr end = address;
    for (Bool ended = False; !ended; end++) {
        Bool enters_page = end == address || end % PG_PAGE_BYTES == 0;
        if (enters_page && !VG_(am_is_valid_for_client)(end, 1, VKI_PROT_READ))
            break;
        ended = *(const HChar *)end == '\0';
    }
    will_read(part, thread, description, address, end - address);
}

static void will_write(CorePart part, ThreadId thread, const HChar *description, Addr address,
                       SizeT size_bytes __attribute__((unused)))
{
    if (is_for_syscall(part) && is_one_of(description, counted_outputs))
        call_of(thread)->counted_output = address;
}

static void wrote(CorePart part, ThreadId thread, Addr address, SizeT size_bytes)
{
    if (part == Vg_CoreSignal) {
        report(address, size_bytes, RING_KERNEL_WRITE, VG_(get_IP)(thread));
    } else if (is_for_syscall(part)) {
        Call *call = call_of(thread);
        Bool counted = address == call->counted_output || call->number == __NR_vmsplice;
        Transfer transfer = {address, size_bytes, RING_KERNEL_WRITE, counted ? COUNTED : WHOLE, 0};
        VG_(addToXA)(call->transfers, &transfer);
    }
}

void pg_kernel_register(void)
{
    VG_(track_pre_mem_read)(will_read);
    VG_(track_pre_mem_read_asciiz)(will_read_string);
    VG_(track_pre_mem_write)(will_write);
    VG_(track_post_mem_write)(wrote);
}

static void drop_all(Call *call)
{
    VG_(dropTailXA)(call->transfers, VG_(sizeXA)(call->transfers));
}

void pg_kernel_begin_syscall(ThreadId thread, UInt number, const UWord *arguments)
{
    Call *call = call_of(thread);
    drop_all(call);
    call->number = number;
    VG_(memcpy)(call->arguments, arguments, sizeof call->arguments);
    call->counted_output = 0;
    call->ip = VG_(get_IP)(thread) - SYSCALL_INSTRUCTION_BYTES;
}

/* Returns whether an error comes from a check that the kernel makes before it reads any memory. */
static Bool was_refused_unread(UWord error)
{
    return error == VKI_EBADF || error == VKI_ENOSYS || error == VKI_ENOTTY;
}

static void drop_at(Call *call, Addr address)
{
    for (Word i = VG_(sizeXA)(call->transfers); i-- > 0;)
        if (((Transfer *)VG_(indexXA)(call->transfers, i))->address == address)
            VG_(removeIndexXA)(call->transfers, i);
}

static void add(Call *call, Addr address, SizeT size_bytes, RingAccess access)
{
    VG_(addToXA)(call->transfers, &(Transfer){address, size_bytes, access, WHOLE, 0});
}

/* Valgrind says that every operation reads its word and writes it, but waking does neither. */
static void correct_futex(Call *call, UWord error)
{
    UWord operation = call->arguments[1] & ~(VKI_FUTEX_PRIVATE_FLAG | VKI_FUTEX_CLOCK_REALTIME);
    Addr word = call->arguments[0];
    Addr second_word = call->arguments[4];
    switch (operation) {
    case VKI_FUTEX_WAKE:
    case VKI_FUTEX_WAKE_BITSET:
    case VKI_FUTEX_REQUEUE:
        drop_all(call);
        break;
    case VKI_FUTEX_WAKE_OP:
        drop_all(call);
        if (!error)
            add(call, second_word, sizeof(Int), RING_KERNEL_WRITE);
        break;
    case VKI_FUTEX_CMP_REQUEUE:
        drop_all(call);
        add(call, word, sizeof(Int), RING_KERNEL_READ);
        break;
    case VKI_FUTEX_WAIT:
    case VKI_FUTEX_WAIT_BITSET:
        drop_at(call, word);
        add(call, word, sizeof(Int), RING_KERNEL_READ);
        break;
    default: /* the operations that inherit priority do write their word */
        break;
    }
}

/* Valgrind rounds the sets down to whole bytes, often to none, and never calls them written. */
static void correct_select(Call *call, UWord error)
{
    Int bits = call->arguments[0];
    SizeT size_bytes = bits > 0 ? VG_ROUNDUP(bits, 8 * sizeof(UWord)) / 8 : 0;
    for (Int set = 1; set <= 3; set++)
        add(call, call->arguments[set], size_bytes, RING_KERNEL_READ);
    for (Int set = 1; set <= 3 && !error; set++)
        add(call, call->arguments[set], size_bytes, RING_KERNEL_WRITE);
}

static void correct(Call *call, UWord result, UWord error)
{
    switch (call->number) {
    case __NR_msync:
    case __NR_set_robust_list:
        drop_all(call); /* these calls name memory, but do not access it */
        break;
#ifdef VGA_x86
    case __NR_waitpid:
#endif
    case __NR_wait4:
        if (result == 0)
            drop_all(call);
        break;
#ifdef VGA_x86
    case __NR_futex_time64:
#endif
    case __NR_futex:
        correct_futex(call, error);
        break;
#ifdef VGA_x86
    case __NR__newselect:
    case __NR_pselect6_time64:
#else
    case __NR_select:
#endif
    case __NR_pselect6:
        correct_select(call, error);
        break;
    default:
        break;
    }
}

void pg_kernel_end_syscall(ThreadId thread, UWord result, UWord error)
{
    Call *call = call_of(thread);
    if (was_refused_unread(error))
        return;
    correct(call, result, error);
    SizeT count = error ? 0 : result;
    for (Word i = 0; i < VG_(sizeXA)(call->transfers); i++) {
        Transfer transfer = *(Transfer *)VG_(indexXA)(call->transfers, i);
        if (transfer.extent == COUNTED) {
            transfer.size_bytes = VG_MIN(transfer.size_bytes, count);
            count -= transfer.size_bytes;
        }
        if (transfer.extent != MESSAGE || (SizeT)transfer.message < count)
            report(transfer.address, transfer.size_bytes, transfer.access, call->ip);
    }
}
