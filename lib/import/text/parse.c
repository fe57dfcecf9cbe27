#include "lib/import/text/parse.h"

#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define DIGITS_OF_32_BITS 10

static char *skip_spaces(char *at)
{
    return at + strspn(at, " ");
}

static gboolean take_digits(char **at, unsigned base, uint64_t *value)
{
    const char *start = *at;
    *value = 0;
    for (int digit; (digit = g_ascii_xdigit_value(**at)) >= 0 && (unsigned)digit < base; (*at)++)
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return FALSE;
    return *at > start;
}

static gboolean take_decimal(char **at, uint64_t *value)
{
    *at = skip_spaces(*at);
    return take_digits(at, 10, value) && **at == ' ';
}

/*
 * Reads an address, and returns where its digits begin, or NULL if there is no address. The older
 * of the file's two layouts pads an address with spaces after its 0x.
 */
static const char *take_address(char **at, uint64_t *value)
{
    *at = skip_spaces(*at);
    if (g_ascii_strncasecmp(*at, "0x", 2) != 0)
        return NULL;
    const char *digits = *at = skip_spaces(*at + 2);
    return take_digits(at, 16, value) ? digits : NULL;
}

/*
 * Tidies the place, in brackets, that ends a description. A place that names an object is respelled
 * as " (in OBJECT)". Any other place gets exactly one space before it.
 */
static void tidy_place(GString *line, size_t start)
{
    const char *last = strrchr(line->str, '(');
    for (char *open = line->str + start; (open = strchr(open, '(')); open++) {
        size_t word = g_ascii_strncasecmp(open, "(in ", 4) == 0       ? 4
                      : g_ascii_strncasecmp(open, "(within ", 8) == 0 ? 8
                                                                      : 0;
        size_t first = open - line->str;
        if (!word && (open[-1] != ' ' || open != last || first == start))
            continue;
        size_t end = skip_spaces(open + (word ? word : 1)) - line->str;
        while (first > start && line->str[first - 1] == ' ')
            first--;
        g_string_erase(line, (gssize)first, (gssize)(end - first));
        g_string_insert(line, (gssize)first, word ? " (in " : " (");
        if (first == start)
            g_string_insert(line, (gssize)first, "???");
        return;
    }
}

static PgTextRecord bad(const char *problem)
{
    return (PgTextRecord){.kind = PG_TEXT_BAD, .problem = problem};
}

static PgTextRecord parse_touch(GString *line)
{
    PgTextRecord record = {.kind = PG_TEXT_TOUCH};
    char *at = line->str;
    if (!take_decimal(&at, &record.index))
        return bad("it does not begin with a number and a page");
    const char *digits = take_address(&at, &record.page);
    if (!digits || *at != ' ')
        return bad("a page's address, as 0x..., and C or D must follow its number");
    record.word_bits = *digits == '0' && at - digits == DIGITS_OF_32_BITS ? 32 : 64;

    at = skip_spaces(at);
    record.is_code = g_ascii_toupper(*at) == 'C';
    if ((!record.is_code && g_ascii_toupper(*at) != 'D') || at[1] != ' ')
        return bad("C or D, and a clock, must follow the page");
    at++;
    if (!take_decimal(&at, &record.clock))
        return bad("a clock and a code address must follow C or D");
    if (!take_address(&at, &record.ip) || *(at = skip_spaces(at)) != ':')
        return bad("a code address, as 0x..., and a colon must follow the clock");

    size_t start = skip_spaces(at + 1) - line->str;
    tidy_place(line, start);
    record.description = line->str[start] ? line->str + start : "???";
    return record;
}

/* Valgrind's lines begin with ==PID==, --PID-- or **PID**, and may have a time before the pid. */
static gboolean parse_banner(char *at, PgTextRecord *record)
{
    if (!*at || !strchr("=-*", *at) || at[1] != *at)
        return FALSE;
    char *end = at + 2 + strspn(at + 2, "0123456789:. ");
    char *digits = end;
    while (g_ascii_isdigit(digits[-1]))
        digits--;
    uint64_t pid;
    if (strncmp(end, at, 2) != 0 || !take_digits(&digits, 10, &pid) || pid > UINT32_MAX)
        return FALSE;
    char *message = skip_spaces(end + 2);
    gboolean has_command = g_ascii_strncasecmp(message, "Command: ", 9) == 0;
    *record = (PgTextRecord){.kind = PG_TEXT_BANNER,
                             .pid = pid,
                             .command = has_command ? skip_spaces(message + 9) : NULL};
    return TRUE;
}

PgTextRecord pg_text_parse(GString *line)
{
    if (strlen(line->str) != line->len)
        return bad("it has a NUL byte");
    char *to = line->str;
    for (const char *from = line->str; *from; from++) {
        gboolean no_break = from[0] == NO_BREAK_SPACE[0] && from[1] == NO_BREAK_SPACE[1];
        from += no_break;
        *to++ = no_break || g_ascii_isspace(*from) ? ' ' : *from;
    }
    while (to > line->str && to[-1] == ' ')
        to--;
    g_string_truncate(line, to - line->str);

    char *start = skip_spaces(line->str);
    PgTextRecord record = {.kind = PG_TEXT_NOTHING};
    if (!*start || *start == '#' || parse_banner(start, &record))
        return record;
    return parse_touch(line);
}
