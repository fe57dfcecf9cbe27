/* The decoded items that make up a batch. proto/pagein.proto gives the meaning of each field. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "lib/recording/columns.h"
#include "lib/recording/kinds.h"
#include "pagein.pb-c.h"

/* These macros shorten the generated names, as in PG_ACCESS(READ) and PG_NOTE(MAP). */
#define PG_ACCESS(name) PAGEIN__ACCESS__ACCESS_##name
#define PG_CAUSE(name) PAGEIN__CAUSE__CAUSE_##name
#define PG_STALL(name) PAGEIN__STALL_KIND__STALL_KIND_##name
#define PG_REASON(name) PAGEIN__REASON__REASON_##name
#define PG_USAGE(name) PAGEIN__USAGE__USAGE_##name
#define PG_USE(name) PAGEIN__USE__USE_##name
#define PG_NOTE(name) PAGEIN__NOTE__BODY_##name
#define PG_FRAME(name) PAGEIN__FRAME__BODY_##name

/* These macros wrap a message in a note or a frame, as in PG_NOTE_OF(MAP, map, &mapping). */
#define PG_NOTE_OF(name, field, message)                                                           \
    ((Pagein__Note){.base = PROTOBUF_C_MESSAGE_INIT(&pagein__note__descriptor),                    \
                    .body_case = PG_NOTE(name),                                                    \
                    .field = (message)})
#define PG_FRAME_OF(name, field, message)                                                          \
    ((Pagein__Frame){.base = PROTOBUF_C_MESSAGE_INIT(&pagein__frame__descriptor),                  \
                     .body_case = PG_FRAME(name),                                                  \
                     .field = (message)})

#define PG_USE_COUNT (PG_USE(APPEND) + 1)
#define PG_STALL_COUNT (PG_STALL(READ) + 1)

/* A page event. columns.h lists its other fields, and 0 means unknown in each of them. */
#define PG_EVENT_FIELD(name, field, coding, type, value_count) type name;
typedef struct {
    uint64_t address; /* This is the address of the byte, which is not rounded to its page. */
    PG_EVENT_COLUMNS(PG_EVENT_FIELD)
} PgEvent;

typedef struct {
    uint64_t address;
    uint32_t size_bytes; /* This is the sum of `lengths`. A writer need not fill it in. */
    uint32_t instruction_count;
    const uint8_t *lengths;
} PgBlock;

/* An item borrows what it points to. */
typedef struct {
    Pagein__Kind kind;
    uint32_t space;
    uint64_t time_ns;
    union {
        const Pagein__Note *note;
        PgBlock block;
        PgEvent event;
    };
} PgItem;

/* Returns the item's note if it is one of that type, and otherwise NULL. */
static inline const Pagein__Note *pg_item_note(const PgItem *item, Pagein__Note__BodyCase type)
{
    return item->kind == PG_KIND(NOTE) && item->note->body_case == type ? item->note : NULL;
}

/*
 * An event of the page cache may have no address, and a counted event has none, whereas an access
 * to address 0 has one.
 */
static inline gboolean pg_event_has_address(const PgItem *item)
{
    return item->event.address || (pg_kind_is(item->kind, PG_IS_ACCESS) && !item->event.count);
}

static inline gboolean pg_access_writes(Pagein__Access access)
{
    return access == PG_ACCESS(WRITE) || access == PG_ACCESS(KERNEL_WRITE);
}

/* These return the names that users see, such as "kernel-read", or "" for an unknown value. */
const char *pg_access_name(Pagein__Access access);
const char *pg_use_name(Pagein__Use use);
const char *pg_reason_name(Pagein__Reason reason);
const char *pg_cause_name(Pagein__Cause cause);

/* Returns a few words that tell a reader what a cause means. */
const char *pg_cause_words(Pagein__Cause cause);
