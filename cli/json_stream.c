#include "json_stream.h"

#include <stdio.h>

#define INDENT 2

static void begin_line(const CliJsonStream *stream)
{
    putchar_unlocked('\n');
    for (unsigned i = 0; i < stream->depth * INDENT; i++)
        putchar_unlocked(' ');
}

static void begin_member(const CliJsonStream *stream, const char *key)
{
    if (stream->has_member)
        putchar_unlocked(',');
    if (stream->depth)
        begin_line(stream);
    if (key)
        printf("\"%s\": ", key);
}

static void end_member(CliJsonStream *stream)
{
    stream->has_member = TRUE;
    if (!stream->depth)
        putchar_unlocked('\n');
}

/* Jansson escapes the line ends inside strings, so each one that it writes begins a line. */
static int write_indented(const char *text, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] == '\n')
            begin_line(stream);
        else
            putchar_unlocked(text[i]);
    return 0;
}

void cli_json_open(CliJsonStream *stream, const char *key, char bracket)
{
    begin_member(stream, key);
    putchar_unlocked(bracket);
    stream->depth++;
    stream->has_member = FALSE;
}

void cli_json_put(CliJsonStream *stream, const char *key, const json_t *value)
{
    begin_member(stream, key);
    json_dump_callback(value, write_indented, stream,
                       JSON_INDENT(INDENT) | JSON_REAL_PRECISION(6) | JSON_ENCODE_ANY);
    end_member(stream);
}

void cli_json_close(CliJsonStream *stream, char bracket)
{
    stream->depth--;
    if (stream->has_member)
        begin_line(stream);
    putchar_unlocked(bracket);
    end_member(stream);
}
