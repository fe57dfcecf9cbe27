#include "probe/ebpf/causes.h"

static Pagein__Cause fresh_memory(const ProbeFault *fault)
{
    /* A read maps the zero page. Any neighbours of a small one were mapped by other threads. */
    gboolean is_huge = fault->neighbour_pages >= PROBE_WINDOW_PAGES ||
                       (fault->neighbour_pages && fault->flags & PROBE_FAULT_WRITE);
    return is_huge ? PG_CAUSE(HUGE) : PG_CAUSE(ZERO);
}

static Pagein__Cause absent_page(const ProbeFault *fault, const PgMapping *mapping, ProbeMode mode)
{
    if (mapping->file)
        return !mapping->shared && fault->flags & PROBE_FAULT_WRITE ? PG_CAUSE(COPY)
                                                                    : PG_CAUSE(FILE);
    if (!mapping->shared)
        return mapping->kind == PG_MAPPING_SPECIAL ? PG_CAUSE(SPECIAL) : fresh_memory(fault);
    /* Tracepoints do not show the slots of shared memory, but nothing else makes it wait. */
    return mode != PROBE_MODE_FENTRY && fault->flags & PROBE_FAULT_MAJOR ? PG_CAUSE(SWAP)
                                                                         : PG_CAUSE(SHARED);
}

static Pagein__Cause protected_page(const ProbeFault *fault, const PgMapping *mapping)
{
    if (mapping->shared)
        return PG_CAUSE(SHARED_WRITE);
    if (fault->before == PROBE_WAS_ZERO_PAGE && !mapping->file)
        return fresh_memory(fault);
    /* A page that has lost its frame again does not show whether it was copied. */
    if (!fault->frame)
        return PG_CAUSE(UNKNOWN);
    return fault->flags & PROBE_FAULT_NEW_FRAME ? PG_CAUSE(COPY) : PG_CAUSE(REUSE);
}

Pagein__Cause probe_cause_of(const ProbeFault *fault, const PgMapping *mapping, ProbeMode mode)
{
    if (fault->swap)
        return PG_CAUSE(SWAP);
    switch ((ProbePageBefore)fault->before) {
    case PROBE_WAS_EMPTY:
        return mapping ? absent_page(fault, mapping, mode) : PG_CAUSE(UNKNOWN);
    case PROBE_WAS_ZERO_PAGE:
    case PROBE_WAS_READ_ONLY:
        return mapping ? protected_page(fault, mapping) : PG_CAUSE(UNKNOWN);
    case PROBE_WAS_SWAPPED:
        return PG_CAUSE(SWAP);
    case PROBE_WAS_MOVING:
        return PG_CAUSE(MIGRATION);
    case PROBE_WAS_HIDDEN:
        return PG_CAUSE(NUMA);
    case PROBE_WAS_WATCHED:
        return PG_CAUSE(USERFAULT);
    case PROBE_WAS_USABLE:
        return PG_CAUSE(SPURIOUS);
    default:
        return PG_CAUSE(UNKNOWN);
    }
}
