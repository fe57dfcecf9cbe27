/*
 * A segment is a stretch of translated code with one way in and one way out. Its code only looks
 * its addresses up in the page tables and saves them. If any look-up missed, or the segment is
 * armed, it ends by calling pg_segment_replay(), which goes through it access by access.
 *
 * Instruction fetches and constant addresses are not looked up at all. A segment stays armed until
 * it has run once, and is armed again when one of those pages would have to be reported again.
 */
#pragma once

#include "agent/ring.h"
#include "agent/tool/guest.h"

#define PG_MAX_INSTRUCTIONS 128
#define PG_MAX_ACCESSES 2048
#define PG_CONSTANT 0xffff /* stands in place of a slot where the address is a constant */

typedef struct {
    Addr offset; /* from the saved address, or the whole address if that is constant */
    UShort slot;
    UShort size_bytes;
    UChar instruction;
    UChar access;     /* RING_READ or RING_WRITE */
    Bool guarded;     /* the access did not happen if the saved address is 0 */
    Bool in_register; /* the address is not saved, and `slot` counts words of the guest state */
} PgAccess;

typedef struct {
    Addr address;
    UShort instruction_count;
    UShort access_count;
    Bool resumes; /* its first instruction began in the segment before, as a `rep movs` does */
    Addr computed_jump; /* the address of its last instruction, if jumps.h may learn from that */
    const UChar *lengths;
    const PgAccess *accesses;
} PgSegmentShape;

/*
 * Translated code keeps its words in the first shadow of the guest state, where a store instruction
 * is cheapest. Words that do not fit there go to `pg_spilled_slots`. With call stacks, instruction
 * i saves its stack pointer in slot PG_FIRST_SLOT + 2i, and its frame pointer in the next slot. The
 * saved addresses follow those slots.
 */
enum {
    PG_BUDGET_SLOT,  /* instructions that may yet begin; less than 0 asks for a replay */
    PG_RUNNING_SLOT, /* the latest segment to begin, or 0 if that is known to be complete */
    PG_FIRST_SLOT,
};
#define PG_SHADOW_SLOTS (PG_GUEST_BYTES / sizeof(UWord))
extern UWord pg_spilled_slots[PG_FIRST_SLOT + 2 * PG_MAX_INSTRUCTIONS + PG_MAX_ACCESSES];

void pg_segments_init(void);

/*
 * Makes a segment from a copy of the shape, and returns its id, which is above 0. The segment lasts
 * until its translation is discarded.
 */
UInt pg_segment_new(const PgSegmentShape *shape, Addr entry, Addr code);
void pg_segments_discard(Addr entry, Addr code);

/*
 * Returns the address of the word that the segment's code compares its look-ups with. The word is 0
 * if the segment is armed, so that any result is a miss, and PG_WINDOW_BYTES otherwise.
 */
const UWord *pg_segment_limit(UInt id);

/* Replays the segment that PG_RUNNING_SLOT names, which must have run to its end. */
void pg_segment_replay(void);

/*
 * Returns the count of instructions so far. Call it between two segments, with what PG_BUDGET_SLOT
 * holds at that point.
 */
ULong pg_segments_instructions(Word budget_left);

void pg_segments_start(void);
/*
 * Brings the count of instructions up to date, and replays what a faulting segment completed. A
 * second call does nothing.
 */
void pg_segments_stop(void);

/* Begins the next interval if it is due. Call before any access outside translated code. */
void pg_segments_check_interval(void);

/* Makes every page fresh, and every block new. */
void pg_segments_forget_all(void);
/*
 * Makes every page fresh and every block new, and restarts the count of instructions, as a forked
 * child needs.
 */
void pg_segments_restart(void);
