/* Reads the text of a prefetch plan. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/plan.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REMAKE "make one with `pagein prefetch make`"
#define SECOND_NS UINT64_C(1000000000)

typedef struct {
    PgFetchPlan *plan;
    char *problem;
    size_t line_number; /* It is 0 until the header has been read. */
    char *rest;         /* This is the part of the line that has yet to be read. */
} Reader;

G_GNUC_PRINTF(2, 3) static bool refuse(const Reader *reader, const char *format, ...)
{
    int used = reader->line_number ? snprintf(reader->problem, PG_FETCH_PROBLEM_BYTES,
                                              "in line %zu, ", reader->line_number)
                                   : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->problem + used, PG_FETCH_PROBLEM_BYTES - used, format, arguments);
    va_end(arguments);
    return false;
}

/* Returns the next line, which may end in LF, CR or both. Returns NULL after the last one. */
static char *take_line(char **text)
{
    bool has_both = *text && strncmp(*text + strcspn(*text, "\r\n"), "\r\n", 2) == 0;
    char *line = strsep(text, "\r\n");
    if (has_both)
        ++*text;
    return line;
}

/* Returns the line's next word, or NULL at its end. A word that begins with # starts a comment. */
static char *take_word(Reader *reader)
{
    char *word = strtok_r(reader->rest, BLANKS, &reader->rest);
    return word && *word != '#' ? word : NULL;
}

/* Reads decimal digits, and moves `text` past them. Their value must be at most `most`. */
static bool take_number(const char **text, uint64_t most, uint64_t *number)
{
    size_t length = strspn(*text, DIGITS);
    *number = strtoull(*text, NULL, 10);
    *text += length;
    return length && *number <= most;
}

static bool take_size(const char **text, uint64_t *size_bytes)
{
    static const char units[] = "KkMmGg";
    if (!take_number(text, INT64_MAX, size_bytes))
        return false;
    const char *unit = **text ? strchr(units, **text) : NULL;
    if (!unit)
        return true;
    int shift = 10 * (int)((unit - units) / 2 + 1);
    bool fits = *size_bytes <= (uint64_t)INT64_MAX >> shift;
    *size_bytes <<= shift;
    ++*text;
    return fits;
}

static bool parse_time(const char *text, uint64_t *time_ns)
{
    if (!take_number(&text, UINT64_MAX / SECOND_NS - 1, time_ns))
        return false;
    *time_ns *= SECOND_NS;
    if (*text == '.')
        for (uint64_t unit_ns = SECOND_NS / 10; *++text >= '0' && *text <= '9'; unit_ns /= 10)
            *time_ns += (*text - '0') * unit_ns;
    return !*text;
}

static bool parse_range(const char *text, PgRange *range)
{
    uint64_t size_bytes;
    if (!take_size(&text, &range->start) || *text++ != '+' || !take_size(&text, &size_bytes))
        return false;
    range->end = range->start + size_bytes;
    return !*text && size_bytes && range->end <= INT64_MAX;
}

/* Replaces each \xNN with its byte. Returns false for any other use of a backslash. */
static bool unescape(char *path)
{
    char *to = strchr(path, '\\');
    for (const char *from = to; from && (*to = *from++); to++) {
        if (*to != '\\')
            continue;
        if (*from != 'x' || strspn(from + 1, DIGITS "abcdefABCDEF") < 2)
            return false;
        *to = (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
        if (!*to)
            return false;
        from += 3;
    }
    return true;
}

static bool set_once(const Reader *reader, const char *word, uint64_t value, bool *is_set,
                     uint64_t *field)
{
    if (*is_set && *field != value)
        return refuse(reader, "%.80s contradicts an earlier line; remove one of the two", word);
    *is_set = true;
    *field = value;
    return true;
}

static bool read_detail(const Reader *reader, PgFetchFile *file, const char *word)
{
    const char *value = strchrnul(word, '=') + 1;
    uint64_t number;
    PgRange range;
    if (strncmp(word, "size=", 5) == 0 && take_size(&value, &number) && !*value)
        return set_once(reader, word, number, &file->has_size, &file->size_bytes);
    if (strncmp(word, "time=", 5) == 0 && parse_time(value, &number))
        return set_once(reader, word, number, &file->has_time, &file->modified_ns);
    if (!parse_range(word, &range))
        return refuse(reader,
                      "'%.80s' is not size=BYTES, time=SECONDS or a range such as 64K+16K; write a "
                      "space in a path as \\x20",
                      word);
    pg_fetch_plan_add_range(reader->plan, range);
    return true;
}

static bool read_step(Reader *reader, const char *verb)
{
    PgFetchAction action = 0;
    while (action < PG_FETCH_ACTION_COUNT && strcasecmp(verb, pg_fetch_action_name(action)) != 0)
        action++;
    if (action == PG_FETCH_ACTION_COUNT)
        return refuse(reader, "'%.80s' is not look, list or read; correct or remove the line",
                      verb);
    char *path = take_word(reader);
    if (!path || *path != '/')
        return refuse(reader, "%s needs a path that begins with /", verb);
    if (!unescape(path))
        return refuse(reader, "a backslash must begin a byte such as \\x20; write it as \\x5c");
    if (strlen(path) >= PATH_MAX)
        return refuse(reader, "the path has more than 4,095 bytes; remove the line");
    PgFetchFile *file = pg_fetch_plan_add(reader->plan, action, path);
    for (const char *word; (word = take_word(reader));) {
        if (action != PG_FETCH_READ)
            return refuse(reader, "%s takes only a path; write a space in a path as \\x20", verb);
        if (!read_detail(reader, file, word))
            return false;
    }
    return true;
}

static bool read_header(Reader *reader, const char *word)
{
    const char *text = word && strcmp(word, PG_FETCH_PLAN_HEADER) == 0 ? take_word(reader) : NULL;
    uint64_t version;
    if (!text || !take_number(&text, UINT64_MAX, &version) || *text || !version)
        return refuse(reader, "it is not a plan, which is UTF-8 text that begins with "
                              "'" PG_FETCH_PLAN_HEADER " 1'; " REMAKE);
    return version <= PG_FETCH_PLAN_VERSION ||
           refuse(reader, "it comes from a newer pagein; use that, or " REMAKE);
}

bool pg_fetch_plan_parse(PgFetchPlan *plan, char *text, size_t size_bytes,
                         char problem[PG_FETCH_PROBLEM_BYTES])
{
    Reader reader = {.plan = plan, .problem = problem};
    bool has_zero = strlen(text) < size_bytes;
    if (strncmp(text, BYTE_ORDER_MARK, 3) == 0)
        text += 3;
    for (size_t number = 1; (reader.rest = take_line(&text)); number++) {
        const char *word = take_word(&reader);
        if (!reader.line_number && !word)
            continue;
        if (!reader.line_number) {
            if (!read_header(&reader, word))
                return false;
            word = NULL;
        }
        reader.line_number = number;
        if (word && !read_step(&reader, word))
            return false;
    }
    if (!reader.line_number)
        return read_header(&reader, NULL);
    return !has_zero || refuse(&reader, "there is a zero byte, so the plan is damaged; " REMAKE);
}

bool pg_fetch_plan_read(PgFetchPlan *plan, const char *path, char problem[PG_FETCH_PROBLEM_BYTES])
{
    Reader reader = {.problem = problem};
    struct stat status;
    if (stat(path, &status) != 0)
        return refuse(&reader, "%m; " REMAKE);
    if (!S_ISREG(status.st_mode))
        return refuse(&reader, "it is not a regular file; " REMAKE);
    if (status.st_size > PG_FETCH_PLAN_MAX_BYTES)
        return refuse(&reader, "it has more than 64 MiB; make a shorter one with --until");
    char *text = malloc(status.st_size + 1);
    int fd = text ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    ssize_t size_bytes = fd < 0 ? -1 : read(fd, text, status.st_size);
    if (size_bytes >= 0)
        text[size_bytes] = '\0';
    bool is_read = size_bytes < 0 ? refuse(&reader, "%m")
                                  : pg_fetch_plan_parse(plan, text, size_bytes, problem);
    if (fd >= 0)
        close(fd);
    free(text);
    return is_read;
}
