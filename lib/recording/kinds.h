/*
 * The one table of the kinds of item. Code asks for a kind's traits, and never relies on the order
 * of the kinds. proto/pagein.proto says what each kind means.
 */
#pragma once

#include <glib.h>

#include "pagein.pb-c.h"

#define PG_KIND(name) PAGEIN__KIND__KIND_##name

typedef enum {
    /* It is a page event, and not a note or a block of executed code. */
    PG_IS_EVENT = 1 << 0,
    /* It changes pages of its address space. Any other event changes frames or swap slots. */
    PG_CHANGES_PAGES = 1 << 1,
    /* The program has memory at those pages afterwards, whether that is resident or swapped. */
    PG_SHOWS_USE = 1 << 2,
    /* It is one access by the program, so it has an address, and counts once whatever its size. */
    PG_IS_ACCESS = 1 << 3,
    /* It is what profiles count by default: a first touch or a fault. */
    PG_IS_PAGE_IN = 1 << 4,
    PG_IS_FAULT = 1 << 5,
    /* It moves pages of its address space to swap, or back. */
    PG_IS_SWAP = 1 << 6,

    /* These are the sets of traits that the table uses. */
    PG_OF_ITEM = 0,
    PG_OF_FRAME = PG_IS_EVENT,
    PG_OF_PAGE = PG_IS_EVENT | PG_CHANGES_PAGES,
    PG_OF_USED_PAGE = PG_OF_PAGE | PG_SHOWS_USE,
    PG_OF_ACCESS = PG_OF_USED_PAGE | PG_IS_ACCESS,
    PG_OF_FAULT = PG_OF_ACCESS | PG_IS_PAGE_IN | PG_IS_FAULT,
} PgTraits;

/* Each row is X(kind, name to type, words to read, traits, the fact that a run needs to hold it).
 */
/* clang-format off */
#define PG_KINDS(X)                                                                                \
    X(NOTE,         "note",         "note",         PG_OF_ITEM,                   MAPPINGS)        \
    X(BLOCK,        "block",        "block",        PG_OF_ITEM,                   BLOCKS)          \
    X(TOUCH,        "touch",        "first touch",  PG_OF_ACCESS | PG_IS_PAGE_IN, TOUCHES)         \
    X(DIRTY,        "dirty",        "first write",  PG_OF_ACCESS,                 WRITES)          \
    X(RETOUCH,      "retouch",      "retouch",      PG_OF_ACCESS,                 INTERVALS)       \
    X(MINOR,        "minor",        "minor fault",  PG_OF_FAULT,                  MINOR_FAULTS)    \
    X(MAJOR,        "major",        "major fault",  PG_OF_FAULT,                  MAJOR_FAULTS)    \
    X(SWAP_IN,      "swap-in",      "swap-in",      PG_OF_USED_PAGE | PG_IS_SWAP, SWAPPING)        \
    X(SWAP_OUT,     "swap-out",     "swap-out",     PG_OF_PAGE | PG_IS_SWAP,      SWAPPING)        \
    X(MAP,          "map",          "map",          PG_OF_USED_PAGE,              FRAMES)          \
    X(UNMAP,        "unmap",        "unmap",        PG_OF_PAGE,                   FRAMES)          \
    X(CACHE_ADD,    "cache-add",    "cache-add",    PG_OF_FRAME,                  PAGE_CACHE)      \
    X(CACHE_REMOVE, "cache-remove", "cache-remove", PG_OF_FRAME,                  PAGE_CACHE)      \
    X(SWAP_WRITE,   "swap-write",   "swap-write",   PG_OF_FRAME,                  FRAMES)          \
    X(SWAP_READ,    "swap-read",    "swap-read",    PG_OF_FRAME,                  FRAMES)          \
    X(MIGRATE,      "migrate",      "migrate",      PG_OF_FRAME,                  FRAMES)          \
    X(FRAME_FREE,   "frame-free",   "frame-free",   PG_OF_FRAME,                  FRAMES)          \
    X(SLOT_FREE,    "slot-free",    "slot-free",    PG_OF_FRAME,                  FRAMES)          \
    X(RESIDENT,     "resident",     "resident",     PG_OF_USED_PAGE,              FRAMES)          \
    X(SWAPPED,      "swapped",      "swapped",      PG_OF_USED_PAGE,              FRAMES)
/* clang-format on */

#define PG_KIND_ROW(kind, ...) 1,
#define PG_KIND_COUNT ((int)sizeof((const char[]){PG_KINDS(PG_KIND_ROW)}))

/* Tells whether a kind has any of `traits`. The kind must be one that the table lists. */
static inline gboolean pg_kind_is(Pagein__Kind kind, PgTraits traits)
{
#define PG_KIND_TRAITS(kind, name, words, traits, fact) [PG_KIND(kind)] = (traits),
    static const uint8_t table[PG_KIND_COUNT] = {PG_KINDS(PG_KIND_TRAITS)};
    return (table[kind] & traits) != 0;
}

static inline gboolean pg_kind_is_event(Pagein__Kind kind)
{
    return kind != PG_KIND(NOTE) && kind != PG_KIND(BLOCK);
}

static inline gboolean pg_kind_is_fault(Pagein__Kind kind)
{
    return pg_kind_is(kind, PG_IS_FAULT);
}

/* A set of kinds, with the bit `1 << kind` for each. */
typedef uint64_t PgKinds;
#define PG_KIND_BIT(name) ((PgKinds)1 << PG_KIND(name))

/* Returns the set of the kinds that have any of `traits`. */
PgKinds pg_kinds_with(PgTraits traits);

/* Returns the name that users type and that exports hold, such as "swap-in". */
const char *pg_kind_name(Pagein__Kind kind);

/* Returns the words that stand for the kind in a sentence, such as "first touch". */
const char *pg_kind_words(Pagein__Kind kind);

/* Returns the fact without which a run cannot say how many events of this kind there were. */
Pagein__Fact pg_kind_fact(Pagein__Kind kind);
