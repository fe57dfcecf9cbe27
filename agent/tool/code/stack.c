#include "agent/tool/code/stack.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_machine.h>
#include <pub_tool_stacktrace.h>
#include <pub_tool_threadstate.h>

#include "agent/ring.h"
#include "agent/tool/guest.h"
#include "agent/tool/options.h"

static Addr exchange_register(ThreadId thread, PtrdiffT offset, Addr value)
{
    Addr previous;
    VG_(get_shadow_regs_area)(thread, (UChar *)&previous, 0, offset, sizeof previous);
    VG_(set_shadow_regs_area)(thread, 0, offset, sizeof value, (const UChar *)&value);
    return previous;
}

static PgOrigin exchange_registers(ThreadId thread, PgOrigin origin)
{
    return (PgOrigin){exchange_register(thread, PG_IP_OFFSET, origin.ip),
                      exchange_register(thread, PG_SP_OFFSET, origin.sp),
                      exchange_register(thread, PG_FP_OFFSET, origin.fp)};
}

PgOrigin pg_origin_at(Addr ip)
{
    PgOrigin origin = {.ip = ip};
    ThreadId thread = VG_(get_running_tid)();
    VG_(get_shadow_regs_area)(thread, (UChar *)&origin.sp, 0, PG_SP_OFFSET, sizeof origin.sp);
    VG_(get_shadow_regs_area)(thread, (UChar *)&origin.fp, 0, PG_FP_OFFSET, sizeof origin.fp);
    return origin;
}

UInt pg_stack(const PgOrigin *origin, ULong *ips)
{
    /* The unwinder starts from the thread's registers, so they are turned back while it runs. */
    ThreadId thread = VG_(get_running_tid)();
    PgOrigin present = exchange_registers(thread, *origin);
    Addr frames[RING_MAX_STACK_DEPTH];
    UInt depth = VG_(get_StackTrace)(thread, frames, pg_settings.stack_depth, NULL, NULL, 0);
    exchange_registers(thread, present);

    /* Past the outermost frame the unwinder guesses, and comes up with argc and the like. */
    UInt count = 0;
    for (; count < depth && VG_(am_is_valid_for_client)(frames[count], 1, VKI_PROT_EXEC); count++)
        ips[count] = frames[count];
    return count;
}
