/* Draws a document as indented JSON. */
#include <math.h>
#include <string.h>

#include "lib/report/document.h"
#include "lib/report/quote.h"

#define INDENT 2
#define MAX_DEPTH 16
#define BUFFER_BYTES (1u << 16)

typedef enum {
    OBJECT,
    LIST,
    ROW
} Level;

typedef struct {
    PgDocument base;
    FILE *out;
    GString *text;
    GString *scratch;
    Level levels[MAX_DEPTH];
    guint depth;
    gboolean has_member; /* The innermost object or list is not empty. */
    guint table_depth;
} Json;

static void begin_line(Json *json)
{
    gsize start = json->text->len;
    g_string_set_size(json->text, start + 1 + json->depth * INDENT);
    memset(json->text->str + start, ' ', json->text->len - start);
    json->text->str[start] = '\n';
}

static gboolean needs_key(const Json *json)
{
    return json->depth && json->levels[json->depth - 1] != LIST;
}

static void begin_member(Json *json, const char *key)
{
    if (json->has_member)
        g_string_append_c(json->text, ',');
    if (json->depth)
        begin_line(json);
    if (needs_key(json))
        g_string_append(g_string_append(g_string_append_c(json->text, '"'), key), "\": ");
}

static void end_member(Json *json)
{
    json->has_member = TRUE;
    if (!json->depth)
        g_string_append_c(json->text, '\n');
    if (!json->depth || json->text->len >= BUFFER_BYTES) {
        fwrite(json->text->str, 1, json->text->len, json->out);
        g_string_truncate(json->text, 0);
    }
}

static void begin_level(Json *json, const char *key, Level level)
{
    g_assert(json->depth < MAX_DEPTH);
    begin_member(json, key);
    g_string_append_c(json->text, level == LIST ? '[' : '{');
    json->levels[json->depth++] = level;
    json->has_member = FALSE;
}

static void end_level(Json *json)
{
    json->depth--;
    if (json->has_member)
        begin_line(json);
    g_string_append_c(json->text, json->levels[json->depth] == LIST ? ']' : '}');
    end_member(json);
}

static void end_row(Json *json)
{
    if (json->levels[json->depth - 1] == ROW)
        end_level(json);
}

/* A number keeps six digits, and a point that tells it from an integer. */
static void append_real(GString *text, double real)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, "%.6g", real);
    g_string_append(g_string_append(text, digits), strpbrk(digits, ".e") ? "" : ".0");
}

static void append_date(GString *text, uint64_t since_1970_s)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local((gint64)since_1970_s);
    g_autofree char *quoted = date ? g_date_time_format(date, "\"%FT%T%:z\"") : NULL;
    g_string_append(text, quoted ?: "null");
}

static void put(PgDocument *document, const char *key, const char *title, const PgValue *value)
{
    Json *json = (Json *)document;
    if (!key && (needs_key(json) || title))
        return;
    if (value->is_known && value->type == PG_VALUE_COMMAND) {
        begin_level(json, key, LIST);
        for (const char *const *word = value->words; *word; word++)
            pg_put(document, NULL, NULL, pg_text(*word));
        end_level(json);
        return;
    }
    begin_member(json, key);
    gboolean is_real = value->type == PG_VALUE_SHARE || value->type == PG_VALUE_RATIO;
    if (!value->is_known || (is_real && !isfinite(value->real))) {
        g_string_append(json->text, "null");
    } else if (is_real) {
        append_real(json->text, value->real);
    } else if (value->type == PG_VALUE_FLAG) {
        g_string_append(json->text, value->number ? "true" : "false");
    } else if (value->type == PG_VALUE_DATE) {
        append_date(json->text, value->number);
    } else if (value->type == PG_VALUE_TEXT || value->type == PG_VALUE_PHRASE ||
               value->type == PG_VALUE_ADDRESS) {
        pg_value_append(g_string_truncate(json->scratch, 0), value, TRUE);
        pg_quote_json(json->text, json->scratch->str);
    } else {
        if (value->sign == '-')
            g_string_append_c(json->text, '-');
        pg_append_digits(json->text, MIN(value->number, INT64_MAX), 10);
    }
    end_member(json);
}

static void open_level(PgDocument *document, const char *key, gboolean is_list)
{
    begin_level((Json *)document, key, is_list ? LIST : OBJECT);
}

static void row(PgDocument *document)
{
    Json *json = (Json *)document;
    end_row(json);
    document->row_count += json->depth == json->table_depth;
    begin_level(json, NULL, ROW);
}

static void close_level(PgDocument *document)
{
    end_row((Json *)document);
    end_level((Json *)document);
}

static gboolean pass(PgDocument *document, const PgTableStyle *style, guint pass_count)
{
    Json *json = (Json *)document;
    if (pass_count) {
        close_level(document);
        return FALSE;
    }
    begin_level(json, style->key, LIST);
    json->table_depth = json->depth;
    document->row_count = 0;
    return TRUE;
}

static void free_json(PgDocument *document)
{
    Json *json = (Json *)document;
    g_string_free(json->text, TRUE);
    g_string_free(json->scratch, TRUE);
    g_free(json);
}

PgDocument *pg_json_document_new(FILE *out)
{
    static const PgDrawer drawer = {.put = put,
                                    .open = open_level,
                                    .row = row,
                                    .close = close_level,
                                    .pass = pass,
                                    .free = free_json};
    Json json = {.base.drawer = &drawer,
                 .out = out,
                 .text = g_string_new(NULL),
                 .scratch = g_string_new(NULL)};
    return g_memdup2(&json, sizeof json);
}
