/* The call graph: an arc for each function and each address that it has called or jumped to. */
#pragma once

#include "agent/ring.h"
#include "agent/tool/private.h"

typedef enum {
    PG_TARGET_UNKNOWN,
    PG_TARGET_PLAIN,   /* nothing says that a function begins here */
    PG_TARGET_FOREIGN, /* no sign of a function, but in another mapping than the caller */
    PG_TARGET_ENTRY,   /* a symbol begins here */
    PG_TARGET_STUB,    /* part of a PLT */
} PgTargetKind;

typedef struct PgFunction {
    struct PgFunction *next; /* this and `address` make it a VgHashNode */
    Addr address;
    UWord open_count; /* how many frames it has in the thread that ran last */
} PgFunction;

typedef struct {
    RingCalls counts; /* what has been counted since the arc was last sent */
    PgFunction *callee;
    PgTargetKind kind;
} PgArc;

#define PG_RECENT_ARCS (1 << 15)
extern PgArc *pg_recent_arcs[PG_RECENT_ARCS];

void pg_arcs_init(void);

/* Returns what kind of code lies at `target`. The result is never PG_TARGET_FOREIGN. */
PgTargetKind pg_target_kind(Addr target);

PgArc *pg_arc_look_up(Addr caller, Addr target);

/* Returns the arc from `caller` to `target`, making it if need be. Arcs are never freed. */
static inline PgArc *pg_arc(Addr caller, Addr target)
{
    PgArc **recent = &pg_recent_arcs[(UInt)(caller * 31 + target) * 0x9e3779b1U >> 17];
    const PgArc *arc = *recent;
    if (UNLIKELY(!arc || arc->counts.callee != target || arc->counts.caller != caller))
        *recent = pg_arc_look_up(caller, target);
    return *recent;
}

/* Forgets what kind of code lay in a range. Returns whether any arc leads there. */
Bool pg_arcs_forget(Addr first, Addr last);

/* Sends the counts of every arc that has any, and then sets all counts to 0. */
void pg_arcs_send(void);

/* Sets all counts to 0 without sending them. */
void pg_arcs_clear(void);
