/* One line of the pagein.PID text format, as both the sender and `pagein dump` write it. */
#pragma once

#include "lib/recording/item.h"
#include "lib/symbols/address_space.h"
#include "lib/symbols/binary.h"

typedef struct {
    const Pagein__RunHeader *header;
    uint64_t index; /* from 0 */
    uint32_t word_bits;
    uint64_t first_touch_time_ns;
    const PgItem *touch;
    const PgMapping *code;    /* at the touch's ip, or NULL */
    PgBinary *binary;         /* of that mapping's image, for source lines, or NULL */
    const PgSymbol *function; /* NULL: the one that `code` has */
    uint64_t linked_ip;       /* in `binary`; 0: by the bias of `code` */
    const char
        *description; /* from pg_text_line_describe(), for a caller that keeps them; or NULL */
} PgTextLine;

/* A new string: what follows the code address. It depends only on that and its code. */
char *pg_text_line_describe(const PgTextLine *line);

/* Appends the line, with its newline. */
void pg_text_line_append(GString *text, const PgTextLine *line);
