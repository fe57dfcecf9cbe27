/* One line of the pagein.PID text format, as both the sender and `pagein dump` write it. */
#pragma once

#include "lib/recording/item.h"
#include "lib/symbols/address_space.h"
#include "lib/symbols/binary.h"

typedef struct {
    const Pagein__RunHeader *header;
    uint64_t index; /* the line's number, counted from 0 */
    uint32_t word_bits;
    uint64_t first_touch_time_ns;
    const PgItem *touch;
    const PgMapping *code;    /* The mapping at the touch's ip, or NULL. */
    PgBinary *binary;         /* The binary of `code`'s image, for source lines, or NULL. */
    const PgSymbol *function; /* If this is NULL, the function is looked up in `code`. */
    /* The ip as an address in `binary`. If this is 0, the bias of `code` is used to find it. */
    uint64_t linked_ip;
    const char
        *description; /* A result of pg_text_line_describe() that the caller has kept, or NULL. */
} PgTextLine;

/*
 * Returns the text that follows the code address on the line, as a new string. The text depends
 * only on that address and the code there, so a caller may keep it for other lines.
 */
char *pg_text_line_describe(const PgTextLine *line);

/* Appends the line, with its newline. */
void pg_text_line_append(GString *text, const PgTextLine *line);
