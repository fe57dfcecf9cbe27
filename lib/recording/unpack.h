/* Decodes a protobuf message from a source that is not trusted. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#include "pagein.pb-c.h"

/*
 * Returns a message to free in protobuf-c's usual way, or NULL if it is malformed, holds a string
 * past PG_MAX_STRING_BYTES, or would take more memory than any honest message does.
 */
void *pg_unpack(const ProtobufCMessageDescriptor *descriptor, const uint8_t *data,
                size_t size_bytes, GError **error);

/*
 * Decodes a message as pg_unpack() does, and adds the memory that this took to `*used_bytes`. The
 * amount includes protobuf-c's scratch space.
 */
void *pg_unpack_counted(const ProtobufCMessageDescriptor *descriptor, const uint8_t *data,
                        size_t size_bytes, size_t *used_bytes, GError **error);
