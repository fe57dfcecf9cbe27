/* Strings in the schema are arbitrary bytes. These carry them to C strings and back. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#include "pagein.pb-c.h"

/* Borrows `text`, which may be NULL, and cuts it at PG_MAX_STRING_BYTES. */
ProtobufCBinaryData pg_bytes_of(const char *text);

/* Borrows the strings of a command line, as many as fit PG_MAX_COMMAND_BYTES. Free the array. */
ProtobufCBinaryData *pg_bytes_of_command(const char *const *words, size_t *count);

/* A new C string, never NULL. */
char *pg_bytes_dup(ProtobufCBinaryData bytes);
GStrv pg_bytes_dup_all(const ProtobufCBinaryData *list, size_t count);
