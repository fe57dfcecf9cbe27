#include "agent/tool/code/segment.h"

#include <libvex_trc_values.h>
#include <pub_tool_hashtable.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

#include "agent/tool/code/jumps.h"
#include "agent/tool/code/pages.h"
#include "agent/tool/options.h"

/* Valgrind holds at most two million translations, and nearly all have one segment. */
#define MAX_SEGMENTS (1 << 23)

/* A thread's time slice is far shorter than this. */
#define LARGEST_BUDGET (1 << 30)

typedef struct Segment {
    struct Segment *next; /* this and `entry` make it a VgHashNode */
    UWord entry;
    Addr code;
    UInt id;
    UInt generation; /* the generation in which the whole segment was last reported as a block */
    UInt retired_at; /* `arming_count` at the time when the segment went into `retired` */
    PgSegmentShape shape;
    PgAccess storage[]; /* the accesses, then the lengths */
} Segment;

UWord pg_spilled_slots[PG_FIRST_SLOT + 2 * PG_MAX_INSTRUCTIONS + PG_MAX_ACCESSES];

static UWord limits[MAX_SEGMENTS];
static XArray *segments; /* Segment *, by id */
static XArray *free_ids;
static VgHashTable *by_translation;
static UInt generation = 1;
static UInt arming_count;

/*
 * The segments whose translations were discarded only to be made again with new guesses. Each waits
 * here to tell its successor that its block has been reported.
 */
static VgHashTable *retired;
static Bool is_learning;

static Word budget; /* what PG_BUDGET_SLOT held when `pg_instructions` was last up to date */
static Bool in_translated_code;
static ULong next_interval_at;

static void arm_all(void)
{
    VG_(memset)(limits, 0, VG_(sizeXA)(segments) * sizeof limits[0]);
    arming_count++;
}

void pg_segments_init(void)
{
    segments = VG_(newXA)(VG_(malloc), "pagein.segments", VG_(free), sizeof(Segment *));
    VG_(addToXA)(segments, &(Segment *){NULL});
    free_ids = VG_(newXA)(VG_(malloc), "pagein.segments", VG_(free), sizeof(UInt));
    by_translation = VG_(HT_construct)("pagein.segments");
    retired = VG_(HT_construct)("pagein.segments");
    pg_pages_init(arm_all);
    pg_jumps_init();
    pg_segments_restart();
}

static Segment **segment_at(UWord id)
{
    return VG_(indexXA)(segments, id);
}

static UInt take_id(void)
{
    Word free_count = VG_(sizeXA)(free_ids);
    if (free_count == 0)
        return VG_(addToXA)(segments, &(Segment *){NULL});
    UInt id = *(UInt *)VG_(indexXA)(free_ids, free_count - 1);
    VG_(dropTailXA)(free_ids, 1);
    return id;
}

static Word differ_in_instructions(const void *left, const void *right)
{
    const PgSegmentShape *one = &((const Segment *)left)->shape;
    const PgSegmentShape *other = &((const Segment *)right)->shape;
    return one->address != other->address || one->resumes != other->resumes ||
           one->instruction_count != other->instruction_count ||
           VG_(memcmp)(one->lengths, other->lengths, one->instruction_count) != 0;
}

/* If the segments have been armed since, other code may have been mapped at the same address. */
static void succeed_retired(Segment *segment)
{
    Segment *predecessor = VG_(HT_gen_remove)(retired, segment, differ_in_instructions);
    if (!predecessor)
        return;
    if (predecessor->retired_at == arming_count)
        segment->generation = predecessor->generation;
    VG_(free)(predecessor);
}

UInt pg_segment_new(const PgSegmentShape *shape, Addr entry, Addr code)
{
    SizeT access_bytes = shape->access_count * sizeof(PgAccess);
    Segment *segment =
        VG_(malloc)("pagein.segment", sizeof *segment + access_bytes + shape->instruction_count);
    *segment = (Segment){.entry = entry, .code = code, .id = take_id(), .shape = *shape};
    tl_assert(segment->id < MAX_SEGMENTS);
    segment->shape.accesses = VG_(memcpy)(segment->storage, shape->accesses, access_bytes);
    segment->shape.lengths = VG_(memcpy)(segment->storage + shape->access_count, shape->lengths,
                                         shape->instruction_count);
    *segment_at(segment->id) = segment;
    limits[segment->id] = 0;
    succeed_retired(segment);
    VG_(HT_add_node)(by_translation, segment);
    return segment->id;
}

static Word differ_in_code(const void *left, const void *right)
{
    return ((const Segment *)left)->code != ((const Segment *)right)->code;
}

void pg_segments_discard(Addr entry, Addr code)
{
    Segment key = {.entry = entry, .code = code};
    for (Segment *segment; (segment = VG_(HT_gen_remove)(by_translation, &key, differ_in_code));) {
        VG_(addToXA)(free_ids, &segment->id);
        segment->retired_at = arming_count;
        if (is_learning)
            VG_(HT_add_node)(retired, segment);
        else
            VG_(free)(segment);
    }
}

const UWord *pg_segment_limit(UInt id)
{
    return &limits[id];
}

static Bool is_armed(const Segment *segment)
{
    return limits[segment->id] == 0;
}

static UWord get_word(Int shadow, UInt index)
{
    UWord value;
    VG_(get_shadow_regs_area)
    (VG_(get_running_tid)(), (UChar *)&value, shadow, index * sizeof value, sizeof value);
    return value;
}

static UWord get_slot(UInt slot)
{
    return slot < PG_SHADOW_SLOTS ? get_word(1, slot) : pg_spilled_slots[slot];
}

static void set_slot(UInt slot, UWord value)
{
    VG_(set_shadow_regs_area)
    (VG_(get_running_tid)(), 1, slot * sizeof value, sizeof value, (const UChar *)&value);
}

static void collect_budget(void)
{
    pg_instructions += budget - (Word)get_slot(PG_BUDGET_SLOT);
}

ULong pg_segments_instructions(Word budget_left)
{
    return pg_instructions + (budget - budget_left);
}

static void grant_budget(void)
{
    budget = VG_MIN(next_interval_at - pg_instructions, LARGEST_BUDGET);
    set_slot(PG_BUDGET_SLOT, budget);
}

void pg_segments_check_interval(void)
{
    if (pg_instructions < next_interval_at)
        return;
    next_interval_at += pg_settings.interval_instructions;
    pg_record((RingRecord){.type = RECORD_INTERVAL}, NULL, 0);
    pg_pages_next_interval();
}

static PgOrigin origin_of(UInt instruction, Addr ip)
{
    if (!pg_settings.stack_depth)
        return (PgOrigin){.ip = ip};
    UInt slot = PG_FIRST_SLOT + 2 * instruction;
    return (PgOrigin){ip, get_slot(slot), get_slot(slot + 1)};
}

static void replay_access(const PgAccess *access, const PgOrigin *origin, Bool armed)
{
    if (access->slot == PG_CONSTANT) {
        if (armed)
            pg_pages_access(access->offset, access->size_bytes, access->access, origin, True);
        return;
    }
    Addr saved = access->in_register ? get_word(0, access->slot) : get_slot(access->slot);
    if (saved || !access->guarded)
        pg_pages_access(saved + access->offset, access->size_bytes, access->access, origin, False);
}

/*
 * Replays the segment's first `count` instructions. On entry, `pg_instructions` must count the
 * whole segment, as its code does when it begins.
 */
static void replay(Segment *segment, UInt count)
{
    const PgSegmentShape *shape = &segment->shape;
    const PgAccess *access = shape->accesses;
    const PgAccess *end = access + shape->access_count;
    Addr ip = shape->address;
    pg_instructions -= shape->instruction_count - shape->resumes;
    pg_instructions -= shape->resumes && count > 0;
    for (UInt i = 0; i < count; ip += shape->lengths[i++], pg_instructions++) {
        PgOrigin origin = origin_of(i, ip);
        if (i >= shape->resumes) {
            pg_segments_check_interval();
            if (is_armed(segment))
                pg_pages_access(ip, shape->lengths[i], RING_EXEC, &origin, True);
        }
        for (; access < end && access->instruction == i; access++)
            replay_access(access, &origin, is_armed(segment));
    }

    if (segment->generation != generation && count > shape->resumes) {
        Addr first = shape->address + (shape->resumes ? shape->lengths[0] : 0);
        pg_record((RingRecord){.type = RECORD_BLOCK, .address = first},
                  shape->lengths + shape->resumes, count - shape->resumes);
        if (count == shape->instruction_count)
            segment->generation = generation;
    }
}

void pg_segment_replay(void)
{
    Segment *segment = *segment_at(get_slot(PG_RUNNING_SLOT));
    collect_budget();
    UInt arming_count_before = arming_count;
    replay(segment, segment->shape.instruction_count);
    if (arming_count == arming_count_before)
        limits[segment->id] = PG_WINDOW_BYTES;
    grant_budget();
}

/* The faulting instruction was fetched, but none of its accesses counts. */
static void replay_until_fault(Segment *segment, Addr fault_ip)
{
    const PgSegmentShape *shape = &segment->shape;
    UInt count = 0;
    for (Addr ip = shape->address; count < shape->instruction_count && ip != fault_ip;)
        ip += shape->lengths[count++];
    replay(segment, count);
    if (count >= shape->resumes && count < shape->instruction_count) {
        PgOrigin origin = origin_of(count, fault_ip);
        pg_segments_check_interval();
        pg_pages_access(fault_ip, shape->lengths[count], RING_EXEC, &origin, False);
    }
}

void pg_segments_start(void)
{
    in_translated_code = True;
    set_slot(PG_RUNNING_SLOT, 0);
    grant_budget();
}

static void learn_from_latest_jump(void)
{
    UWord latest = get_slot(PG_RUNNING_SLOT);
    Addr jump = latest ? (*segment_at(latest))->shape.computed_jump : 0;
    if (!jump)
        return;
    is_learning = True;
    pg_jumps_learn(jump, VG_(get_IP)(VG_(get_running_tid)()));
    is_learning = False;
}

/*
 * A fault leaves translated code by a long jump, or by an exit that reports it. If the code returns
 * in any other way, its latest segment is complete, which spares each segment a store to say so.
 */
void PG_WRAPPER(disp_run_translations)(UWord outcome[2], volatile void *guest_state, Addr code)
{
    PG_ORIGINAL(disp_run_translations)(outcome, guest_state, code);
    Bool slice_has_ended = (Int)((volatile VexGuestArchState *)guest_state)->host_EvC_COUNTER < 0;
    if (slice_has_ended)
        learn_from_latest_jump();
    if (outcome[0] != VEX_TRC_JMP_SIGSEGV && outcome[0] != VEX_TRC_JMP_MAPFAIL)
        set_slot(PG_RUNNING_SLOT, 0);
}

void pg_segments_stop(void)
{
    if (!in_translated_code)
        return;
    in_translated_code = False;
    collect_budget();
    UWord interrupted = get_slot(PG_RUNNING_SLOT);
    if (interrupted)
        replay_until_fault(*segment_at(interrupted), VG_(get_IP)(VG_(get_running_tid)()));
}

void pg_segments_forget_all(void)
{
    pg_pages_forget(0, ~(Addr)0);
    generation++;
    arm_all();
}

void pg_segments_restart(void)
{
    pg_segments_forget_all();
    pg_instructions = 0;
    next_interval_at =
        pg_settings.interval_instructions ? (ULong)pg_settings.interval_instructions : ~0ULL;
}
