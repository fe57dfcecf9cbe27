/*
 * Prints one JSON document on standard output piece by piece, so that it need not fit in memory:
 *
 *     CliJsonStream stream = {0};
 *     cli_json_open(&stream, NULL, '{');
 *     cli_json_open(&stream, "rows", '[');
 *     cli_json_put(&stream, NULL, row);
 *     cli_json_close(&stream, ']');
 *     cli_json_close(&stream, '}');
 *
 * A key is NULL except in an object, and is printed as it is, so it must need no escapes.
 */
#pragma once

#include <glib.h>
#include <jansson.h>

typedef struct {
    unsigned depth;
    gboolean has_member; /* the innermost open array or object is not empty */
} CliJsonStream;

void cli_json_open(CliJsonStream *stream, const char *key, char bracket);
void cli_json_put(CliJsonStream *stream, const char *key, const json_t *value);
void cli_json_close(CliJsonStream *stream, char bracket);
