#include "lib/export/trace_json.h"

#include "lib/report/quote.h"

#define BUFFER_BYTES (1u << 16)
#define OPENING "{\"traceEvents\":[\n"

static void flush(PgTraceJson *json)
{
    fwrite(json->text->str, 1, json->text->len, json->out);
    g_string_truncate(json->text, 0);
}

static void append_microseconds(GString *text, const char *before, uint64_t time_ns)
{
    g_string_append(text, before);
    pg_append_digits(text, time_ns / 1000, 10);
    size_t point = text->len;
    pg_append_digits(text, 1000 + time_ns % 1000, 10);
    text->str[point] = '.';
}

void pg_trace_begin(PgTraceJson *json, PgTraceEvent event)
{
    static const char *const phases[] = {
        [PG_TRACE_SLICE] = "{\"ph\":\"X\"",
        [PG_TRACE_COUNTER] = "{\"ph\":\"C\"",
        [PG_TRACE_METADATA] = "{\"ph\":\"M\"",
        [PG_TRACE_THREAD_INSTANT] = "{\"ph\":\"i\",\"s\":\"t\"",
        [PG_TRACE_PROCESS_INSTANT] = "{\"ph\":\"i\",\"s\":\"p\"",
        [PG_TRACE_GLOBAL_INSTANT] = "{\"ph\":\"i\",\"s\":\"g\"",
    };
    if (event.phase == PG_TRACE_SLICE && !event.duration_ns)
        event.phase = PG_TRACE_THREAD_INSTANT;
    GString *text = json->text ? g_string_append(json->text, ",\n") : g_string_new(OPENING);
    json->text = text;
    g_string_append(text, phases[event.phase]);
    pg_quote_json(g_string_append(text, ",\"name\":"), event.name);
    if (event.category)
        pg_quote_json(g_string_append(text, ",\"cat\":"), event.category);
    pg_append_digits(g_string_append(text, ",\"pid\":"), event.pid, 10);
    pg_append_digits(g_string_append(text, ",\"tid\":"), event.tid, 10);
    append_microseconds(text, ",\"ts\":", event.time_ns - MIN(event.time_ns, json->origin_ns));
    if (event.phase == PG_TRACE_SLICE)
        append_microseconds(text, ",\"dur\":", event.duration_ns);
    g_string_append(text, ",\"args\":{");
    json->has_arguments = FALSE;
}

void pg_trace_end(PgTraceJson *json)
{
    g_string_append(json->text, "}}");
    if (json->text->len >= BUFFER_BYTES)
        flush(json);
}

static GString *begin_argument(PgTraceJson *json, const char *key)
{
    g_string_append(json->text, json->has_arguments ? ",\"" : "\"");
    json->has_arguments = TRUE;
    return g_string_append(g_string_append(json->text, key), "\":");
}

void pg_trace_text(PgTraceJson *json, const char *key, const char *text)
{
    if (text && *text)
        pg_quote_json(begin_argument(json, key), text);
}

void pg_trace_number(PgTraceJson *json, const char *key, uint64_t number)
{
    pg_append_digits(begin_argument(json, key), number, 10);
}

void pg_trace_address(PgTraceJson *json, const char *key, uint64_t address)
{
    pg_append_digits(g_string_append(begin_argument(json, key), "\"0x"), address, 16);
    g_string_append_c(json->text, '"');
}

void pg_trace_begin_epilogue(PgTraceJson *json)
{
    json->text = json->text ?: g_string_new(OPENING);
    g_string_append(json->text, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{");
    json->has_arguments = FALSE;
}

void pg_trace_end_epilogue(PgTraceJson *json)
{
    g_string_append(json->text, "}}\n");
    flush(json);
}

void pg_trace_clear(PgTraceJson *json)
{
    if (json->text)
        g_string_free(g_steal_pointer(&json->text), TRUE);
}
