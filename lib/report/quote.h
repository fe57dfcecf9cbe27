/* Any bytes as a CSV field or a JSON string. Bytes that are not UTF-8 are spelled \xNN. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Appends text as a CSV field. Text that a spreadsheet would take for a formula or a value gets an
 * apostrophe before it.
 */
void pg_quote_csv(GString *out, const char *text);

void pg_quote_json(GString *out, const char *text);

/* Appends a number in base 10 or 16. It avoids printf(), which would take most of a dump's time. */
static inline void pg_append_digits(GString *out, uint64_t value, unsigned base)
{
    char digits[20];
    char *first = digits + sizeof digits;
    do
        *--first = "0123456789abcdef"[value % base];
    while (value /= base);
    g_string_append_len(out, first, digits + sizeof digits - first);
}
