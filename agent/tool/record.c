#include "agent/tool/record.h"

#include <pub_tool_libcproc.h>
#include <pub_tool_threadstate.h>

ULong pg_instructions;
ULong pg_touch_count;

static UInt *kernel_ids; /* by ThreadId */

void pg_record_learn_thread(ThreadId thread)
{
    if (!kernel_ids)
        kernel_ids = VG_(calloc)("pagein.threads", VG_N_THREADS, sizeof *kernel_ids);
    kernel_ids[thread] = VG_(gettid)();
}

void pg_record(RingRecord record, const void *payload, SizeT payload_bytes)
{
    record.tid = kernel_ids[VG_(get_running_tid)()];
    record.instructions = pg_instructions;
    pg_touch_count += record.type == RECORD_TOUCH;
    pg_channel_write(record, payload, payload_bytes);
}
