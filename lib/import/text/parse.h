/* Reads one line of a pagein.PID text file, in either layout and however it is spaced. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    PG_TEXT_NOTHING, /* The line is blank, or is a comment. */
    PG_TEXT_BANNER,
    PG_TEXT_TOUCH,
    PG_TEXT_BAD,
} PgTextKind;

/* What one line says. `command` and `description` point into the line, and last no longer. */
typedef struct {
    PgTextKind kind;
    const char *problem; /* This says what is wrong with a bad line. */

    uint32_t pid;        /* This is the pid in a banner. */
    const char *command; /* It is NULL unless the line is a banner that gives a command. */

    uint64_t index;
    uint64_t page;
    uint32_t word_bits;
    gboolean is_code;
    uint64_t clock;
    uint64_t ip;
    /* The description is spelled as in the later layout: "main (t.c:3)" or "??? (in /bin/t)". */
    const char *description;
} PgTextRecord;

/* Parses `line`, and changes it in doing so. A malformed line gives a record of PG_TEXT_BAD. */
PgTextRecord pg_text_parse(GString *line);
