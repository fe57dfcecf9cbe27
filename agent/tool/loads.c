#include "agent/tool/loads.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

#include "agent/tool/code/stack.h"
#include "agent/tool/record.h"

/* glibc's frames, from dlopen down to the mmap of a library that another needs, take about 5 KiB.
 */
#define MAX_STACK_BYTES 16384

void pg_loads_record(Addr header)
{
    static struct {
        ULong fp;
        UChar stack[MAX_STACK_BYTES];
    } payload;
    PgOrigin origin = pg_origin_at(VG_(get_IP)(VG_(get_running_tid)()));
    const NSegment *stack = VG_(am_find_nsegment)(origin.sp);
    if (!stack || stack->kind != SkAnonC || !stack->hasR)
        return;
    SizeT size_bytes = VG_MIN(stack->end - origin.sp + 1, sizeof payload.stack);
    payload.fp = origin.fp;
    VG_(memcpy)(payload.stack, (const void *)origin.sp, size_bytes);
    pg_record(
        (RingRecord){.type = RECORD_LOAD, .address = header, .ip = origin.ip, .other = origin.sp},
        &payload, sizeof payload.fp + size_bytes);
}
