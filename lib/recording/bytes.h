/* Strings in the schema are arbitrary bytes. These functions convert them to and from C strings. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#include "pagein.pb-c.h"

/* Returns bytes that borrow `text`, cut at PG_MAX_STRING_BYTES. NULL gives no bytes. */
ProtobufCBinaryData pg_bytes_of(const char *text);

/*
 * Returns a new array that borrows the words of a command line, and sets `*count` to its length.
 * The words that do not fit PG_MAX_COMMAND_BYTES are replaced by one "...". The caller frees only
 * the array.
 */
ProtobufCBinaryData *pg_bytes_of_command(const char *const *words, size_t *count);

gboolean pg_bytes_equal(ProtobufCBinaryData one, ProtobufCBinaryData other);

/* Returns the bytes as a new C string, which is never NULL. */
char *pg_bytes_dup(ProtobufCBinaryData bytes);
GStrv pg_bytes_dup_all(const ProtobufCBinaryData *list, size_t count);
