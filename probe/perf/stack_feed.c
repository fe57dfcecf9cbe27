#include "probe/perf/stack_feed.h"

#include <asm/perf_regs.h>
#include <string.h>

#include "lib/symbols/cursor.h"

/* Copies are made smaller only in a storm, which has this many faults within this time. */
#define ROUND_SAMPLES 512
#define ROUND_NS UINT64_C(20000000)

/* Among the registers that are sampled, r8 follows ip. */
#define FIRST_NUMBERED_REGISTER (PERF_REG_X86_IP + 1)

/*
 * No stack lies at such an address, so frames that are known only from a call chain are put there.
 * They lie so far apart that no rule but the frame pointer's leads from one to another.
 */
#define MADE_UP_STACK (UINT64_C(1) << 62)
#define MADE_UP_FRAME_BYTES (UINT64_C(1) << 32)

static uint32_t key_of(const ProbeSample *sample)
{
    return (uint32_t)probe_mix(sample->address, sample->ip) | 1;
}

ProbeStackTicket probe_perf_stack_ticket(const ProbeRings *rings, const ProbeSample *sample)
{
    return (ProbeStackTicket){sample->time_ns, key_of(sample),
                              probe_rings_our_time_ns(rings, sample->time_ns),
                              probe_rings_have_spare_stacks(rings) ? sample : NULL};
}

static void read_registers(ProbeStackState *state, const uint64_t *sampled)
{
    /* These give perf's number for each of the first eight of DWARF's. */
    static const uint8_t wide[] = {PERF_REG_X86_AX, PERF_REG_X86_DX, PERF_REG_X86_CX,
                                   PERF_REG_X86_BX, PERF_REG_X86_SI, PERF_REG_X86_DI,
                                   PERF_REG_X86_BP, PERF_REG_X86_SP};
    static const uint8_t narrow[] = {PERF_REG_X86_AX, PERF_REG_X86_CX, PERF_REG_X86_DX,
                                     PERF_REG_X86_BX, PERF_REG_X86_SP, PERF_REG_X86_BP,
                                     PERF_REG_X86_SI, PERF_REG_X86_DI};
    for (size_t i = 0; i < G_N_ELEMENTS(wide); i++) {
        state->registers[i] = sampled[(state->is_32_bit ? narrow : wide)[i]];
        state->registers[G_N_ELEMENTS(wide) + i] = sampled[FIRST_NUMBERED_REGISTER + i];
    }
    state->rest = (PgUnwindFrame){sampled[PERF_REG_X86_IP], sampled[PERF_REG_X86_SP],
                                  sampled[PERF_REG_X86_BP], sampled[PERF_REG_X86_BX]};
}

static void add_copy(ProbeCaptures *captures, const ProbeStackHead *head, uint64_t start,
                     PgCursor copy)
{
    for (size_t size_bytes; copy.left_bytes;
         start += size_bytes, copy = pg_cursor_after(copy, size_bytes)) {
        size_bytes = MIN(copy.left_bytes, PROBE_PIECE_BYTES - start % PROBE_PIECE_BYTES);
        probe_captures_add_piece(captures, head, start, copy.at, size_bytes);
    }
}

/*
 * The kernel has followed the frame pointers wherever they led, which may be beyond the copy. It
 * gives only the return addresses, so the links between them are made up.
 */
static void add_chain(ProbeCaptures *captures, const ProbeStackRecord *record, PgCursor copy,
                      const uint64_t *callers, size_t count)
{
    const PgUnwindFrame *frame = &record->state.rest;
    uint64_t link = frame->fp;
    for (; count && link - frame->sp < copy.left_bytes &&
           copy.left_bytes - (link - frame->sp) >= 2 * sizeof link;
         callers++, count--)
        link = pg_cursor_element(pg_cursor_after(copy, link - frame->sp), 0, sizeof link);
    for (size_t i = 0; i < count; i++) {
        uint64_t words[] = {MADE_UP_STACK + i * MADE_UP_FRAME_BYTES, callers[i]};
        add_copy(captures, &record->head, link,
                 (PgCursor){(const uint8_t *)words, sizeof words, FALSE});
        link = words[0];
    }
}

/* Adds a sample's stack, and returns its stack pointer. Returns 0 if it has no user's stack. */
static uint64_t add_stack(ProbeCaptures *captures, const ProbeSample *sample, gboolean has_copy)
{
    const uint64_t *chain = sample->rest + 1;
    size_t chain_count = sample->rest[0];
    const uint64_t *abi = chain + chain_count;
    if (*abi == PERF_SAMPLE_REGS_ABI_NONE)
        return 0;
    ProbeStackRecord record = {
        {sample->time_ns, sample->tid, PROBE_STACK},
        {.key = key_of(sample), .is_32_bit = *abi == PERF_SAMPLE_REGS_ABI_32}};
    read_registers(&record.state, abi + 1);
    /* The room for the copy comes first, and the number of bytes that were copied comes last. */
    const uint64_t *room = abi + 1 + PROBE_SAMPLED_REGISTER_COUNT;
    PgCursor copy = {(const uint8_t *)(room + 1),
                     has_copy && *room ? room[1 + *room / sizeof *room] : 0, FALSE};
    add_copy(captures, &record.head, record.state.rest.sp, copy);
    /* A chain begins with a marker, and with the instruction itself. */
    if (chain_count > 2 && !record.state.is_32_bit)
        add_chain(captures, &record, copy, chain + 2, chain_count - 2);
    probe_captures_add(captures, &record.head);
    return record.state.rest.sp;
}

static void add_spare(const void *sample, ProbeCaptures *captures)
{
    add_stack(captures, sample, FALSE);
}

static gboolean recurs(void *data, uint64_t stamp)
{
    const ProbePerfStacks *stacks = data;
    return probe_backlog_fault_recurs(stacks->faults,
                                      probe_rings_our_time_ns(stacks->rings, stamp));
}

static void take_sample(const struct perf_event_header *header, uint64_t time_ns G_GNUC_UNUSED,
                        void *data)
{
    ProbePerfStacks *stacks = data;
    const ProbeSample *sample = (const ProbeSample *)header;
    uint64_t sp =
        header->type == PERF_RECORD_SAMPLE ? add_stack(stacks->captures, sample, TRUE) : 0;
    if (!sp)
        return;
    stacks->needed_bytes =
        MAX(stacks->needed_bytes, probe_captures_top(stacks->captures, sample->tid) - sp);
    stacks->round_count++;
}

/* A stack is given room to double, since those that outgrow their copies are cut short. */
static int size_for(uint64_t needed_bytes)
{
    int size = 0;
    while (size + 1 < PROBE_COPY_SIZE_COUNT && PROBE_COPY_BYTES(size + 1) / 2 >= needed_bytes)
        size++;
    return size;
}

static gboolean read_rings(void *data, ProbeCaptures *captures)
{
    ProbePerfStacks *stacks = data;
    uint64_t now_ns = pg_clock_now_ns();
    stacks->captures = captures;
    probe_rings_read(stacks->rings, now_ns, take_sample, stacks);
    gboolean is_storm = stacks->round_count >= ROUND_SAMPLES;
    gboolean is_over = is_storm || now_ns - stacks->round_start_ns > ROUND_NS;
    int size = size_for(stacks->needed_bytes);
    stacks->size = is_storm ? size : is_over ? 0 : MIN(size, stacks->size);
    probe_rings_set_copy_size(stacks->rings, stacks->size);
    if (is_over) {
        stacks->round_start_ns = now_ns;
        stacks->round_count = stacks->needed_bytes = 0;
    }
    return TRUE;
}

ProbeCaptureFeed probe_perf_stack_feed(ProbePerfStacks *stacks)
{
    return (ProbeCaptureFeed){probe_rings_wake_fd(stacks->rings), read_rings, stacks, add_spare,
                              recurs};
}
