/*
 * A typed value of a report. Its type says how people read it and how programs get it, so a size
 * is "1.2 KiB" in every table and sentence, and a number of bytes in all JSON. A value borrows
 * what it points to.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "pagein.pb-c.h"

typedef enum {
    PG_VALUE_TEXT,    /* Any bytes. What is not printable is spelled \xNN. */
    PG_VALUE_COMMAND, /* Words, as one would type them into a shell. JSON has a list. */
    PG_VALUE_PHRASE,  /* Text with other values in it. */
    PG_VALUE_COUNT,   /* 1,234 */
    PG_VALUE_ID,      /* 1234 */
    PG_VALUE_OFFSET,  /* 0x4d2 */
    PG_VALUE_ADDRESS, /* 0x4d2. JSON has that string, since many readers round large numbers. */
    PG_VALUE_SIZE,    /* 1.2 KiB */
    PG_VALUE_TIME,    /* 1.2 us */
    PG_VALUE_DATE,    /* 2030-05-17 09:30:00, in the local zone. JSON has ISO 8601. */
    PG_VALUE_SHARE,   /* 12% */
    PG_VALUE_RATIO,   /* 1.25 */
    PG_VALUE_FLAG,    /* yes */
} PgValueType;

/* A value of all zeroes is not known. People see nothing for it, and JSON has null. */
typedef struct PgValue {
    PgValueType type;
    bool is_known;
    bool is_quiet; /* People see nothing in place of 0. */
    bool is_right; /* Text is aligned like a number, and is never shortened. */
    bool is_name;  /* The cell is a name from the run, and is set in type as code is. */
    char sign;     /* This stands before the number, unless it is 0. JSON has no plus sign. */
    union {
        /*
         * For text this is the most bytes to read, for a command the most characters to show, and
         * for a phrase the number of parts.
         */
        uint64_t number;
        double real;
    };
    const char *text;     /* This is the text, the phrase's pattern, or the noun that is counted. */
    const char *stand_in; /* People see this if the value is not known. */
    union {
        const char *const *words;
        const struct PgValue *parts;
    };
} PgValue;

#define PG_VALUE(name, ...) ((PgValue){.type = PG_VALUE_##name, .is_known = true, __VA_ARGS__})
#define pg_count(count) PG_VALUE(COUNT, .number = (count))
#define pg_count_of(count, noun) PG_VALUE(COUNT, .number = (count), .text = (noun))
#define pg_id(id) PG_VALUE(ID, .number = (id))
#define pg_offset(offset) PG_VALUE(OFFSET, .number = (offset))
#define pg_address(address) PG_VALUE(ADDRESS, .number = (address))
#define pg_size(size_bytes) PG_VALUE(SIZE, .number = (size_bytes))
#define pg_time(time_ns) PG_VALUE(TIME, .number = (time_ns))
#define pg_ratio(ratio) PG_VALUE(RATIO, .real = (ratio))
#define pg_flag(is_set) PG_VALUE(FLAG, .number = (is_set) != 0)

/* Each "{}" in the pattern stands for the next value: PG_PHRASE("{} of code", pg_size(bytes)). */
#define PG_PHRASE(pattern, ...)                                                                    \
    PG_VALUE(PHRASE, .text = (pattern), .parts = (const PgValue[]){__VA_ARGS__},                   \
             .number = sizeof((const PgValue[]){__VA_ARGS__}) / sizeof(PgValue))

static inline PgValue pg_if(bool is_known, PgValue value)
{
    value.is_known &= is_known;
    return value;
}

/* Makes a number unknown if it is 0. */
static inline PgValue pg_nonzero(PgValue value)
{
    return pg_if(value.number != 0, value);
}

static inline PgValue pg_quiet(PgValue value)
{
    value.is_quiet = true;
    return value;
}

static inline PgValue pg_right(PgValue value)
{
    value.is_right = true;
    return value;
}

static inline PgValue pg_name(PgValue value)
{
    value.is_name = true;
    return value;
}

static inline PgValue pg_or(PgValue value, const char *stand_in)
{
    value.stand_in = stand_in;
    return value;
}

/* Returns a value of text, which is unknown if `text` is NULL. */
static inline PgValue pg_text(const char *text)
{
    return pg_if(text, PG_VALUE(TEXT, .text = text, .number = SIZE_MAX));
}

/* Returns the text of a protobuf field, which is unknown if the field is empty. */
static inline PgValue pg_field(ProtobufCBinaryData bytes)
{
    return pg_nonzero(PG_VALUE(TEXT, .text = (const char *)bytes.data, .number = bytes.len));
}

/*
 * Returns a command, which is unknown if `words` is NULL. People see at most `max_characters` of
 * it, or all of it if that is 0.
 */
static inline PgValue pg_command(GStrv words, size_t max_characters)
{
    return pg_if(words,
                 PG_VALUE(COMMAND, .words = (const char *const *)words, .number = max_characters));
}

/* Returns a date, which is unknown if `since_1970_s` is 0. */
static inline PgValue pg_date(uint64_t since_1970_s)
{
    return pg_nonzero(PG_VALUE(DATE, .number = since_1970_s));
}

/* Returns the share that `part` is of `whole`, which is unknown if `whole` is 0. */
static inline PgValue pg_share(uint64_t part, uint64_t whole)
{
    return pg_if(whole, PG_VALUE(SHARE, .real = (double)part / (double)MAX(whole, 1)));
}

/* Gives the change from one count, size or time to another, with its sign. */
static inline PgValue pg_growth(PgValue before, PgValue after)
{
    after.sign = after.number > before.number ? '+' : after.number < before.number ? '-' : 0;
    after.number = MAX(before.number, after.number) - MIN(before.number, after.number);
    return after;
}

/* Returns a new, printable string, which is the value as people read it. */
char *pg_value_text(PgValue value);

/*
 * Appends the value as people read it. With `is_raw`, bytes that are not printable stay as they
 * are.
 */
void pg_value_append(GString *out, const PgValue *value, gboolean is_raw);
