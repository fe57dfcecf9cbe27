/* What a batch is made of, decoded. proto/pagein.proto gives the meaning of each field. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "pagein.pb-c.h"

/* Short spellings of the generated names: PG_KIND(TOUCH), PG_ACCESS(READ), PG_NOTE(MAP). */
#define PG_KIND(name) PAGEIN__KIND__KIND_##name
#define PG_ACCESS(name) PAGEIN__ACCESS__ACCESS_##name
#define PG_USE(name) PAGEIN__USE__USE_##name
#define PG_NOTE(name) PAGEIN__NOTE__BODY_##name
#define PG_FRAME(name) PAGEIN__FRAME__BODY_##name

/* A note or a frame around a message: PG_NOTE_OF(MAP, map, &mapping). */
#define PG_NOTE_OF(name, field, message)                                                           \
    ((Pagein__Note){.base = PROTOBUF_C_MESSAGE_INIT(&pagein__note__descriptor),                    \
                    .body_case = PG_NOTE(name),                                                    \
                    .field = (message)})
#define PG_FRAME_OF(name, field, message)                                                          \
    ((Pagein__Frame){.base = PROTOBUF_C_MESSAGE_INIT(&pagein__frame__descriptor),                  \
                     .body_case = PG_FRAME(name),                                                  \
                     .field = (message)})

#define PG_KIND_COUNT (PG_KIND(SWAPPED) + 1)
#define PG_ACCESS_COUNT (PG_ACCESS(KERNEL_WRITE) + 1)
#define PG_USE_COUNT (PG_USE(FAIL) + 1)
#define PG_REASON_COUNT (PAGEIN__REASON__REASON_MADVISE + 1)

/* 0 means unknown in every field. */
typedef struct {
    Pagein__Access access;
    Pagein__Reason reason;
    uint32_t tid;
    uint32_t stack;
    uint32_t extra_pages;
    uint32_t swap_device;
    uint32_t file;
    uint64_t address; /* of the byte, not rounded to its page */
    uint64_t ip;
    uint64_t instructions;
    uint64_t frame;
    uint64_t old_frame;
    uint64_t swap_slot;
    uint64_t file_page;
    uint64_t latency_ns;
} PgEvent;

typedef struct {
    uint64_t address;
    uint32_t size_bytes; /* the sum of the lengths; a writer need not fill it in */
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

static inline gboolean pg_kind_is_event(Pagein__Kind kind)
{
    return kind >= PG_KIND(TOUCH);
}

static inline gboolean pg_kind_is_fault(Pagein__Kind kind)
{
    return kind == PG_KIND(MINOR) || kind == PG_KIND(MAJOR);
}

/* The names that users see, such as "swap-in" and "kernel-read"; "" for unknown. */
const char *pg_kind_name(Pagein__Kind kind);
const char *pg_access_name(Pagein__Access access);
const char *pg_use_name(Pagein__Use use);
const char *pg_reason_name(Pagein__Reason reason);
