/* Reads one line of a pagein.PID text file, in either layout and however it is spaced. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    PG_TEXT_NOTHING, /* blank, or a comment */
    PG_TEXT_BANNER,
    PG_TEXT_TOUCH,
    PG_TEXT_BAD,
} PgTextKind;

/* Its strings lie in the line. */
typedef struct {
    PgTextKind kind;
    const char *problem; /* of a bad line */

    uint32_t pid;        /* of a banner */
    const char *command; /* NULL unless it gives one */

    uint64_t index;
    uint64_t page;
    uint32_t word_bits;
    gboolean is_code;
    uint64_t clock;
    uint64_t ip;
    const char *description; /* as the later layout has it: "main (t.c:3)", "??? (in /bin/t)" */
} PgTextRecord;

/* Changes `line`. */
PgTextRecord pg_text_parse(GString *line);
