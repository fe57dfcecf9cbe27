#include "lib/recording/unpack.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"

/* Two bytes of input can ask protobuf-c for a hundred, so the input's size is no bound. */
#define MAX_UNPACKED_BYTES (4 * (size_t)PG_MAX_BODY_BYTES)
#define MALLOC_OVERHEAD_BYTES 16

static void *allocate_counted(void *data, size_t size_bytes)
{
    size_t *total_bytes = data;
    *total_bytes += size_bytes + MALLOC_OVERHEAD_BYTES;
    return *total_bytes > MAX_UNPACKED_BYTES ? NULL : malloc(size_bytes);
}

static void release(void *data G_GNUC_UNUSED, void *pointer)
{
    free(pointer);
}

static gboolean fail_as_malformed(const ProtobufCMessageDescriptor *descriptor, GError **error)
{
    return pg_fail(error, PG_ERROR_DAMAGED, "a %s message is malformed", descriptor->short_name);
}

static gboolean check_message(const ProtobufCMessage *message, GError **error);

static gboolean check_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                            GError **error)
{
    const void *values = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    size_t count = 1;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        count = *(const size_t *)quantifier;
        values = *(const void *const *)values;
    } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        count = *(const uint32_t *)quantifier == field->id;
    }

    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const ProtobufCMessage *const *children = values;
        for (size_t i = 0; i < count; i++)
            if (children[i] && !check_message(children[i], error))
                return FALSE;
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *strings = values;
        for (size_t i = 0; i < count; i++)
            if (strings[i].len > PG_MAX_STRING_BYTES)
                return strcmp(field->name, "body") == 0 ||
                       strcmp(field->name, "instruction_lengths") == 0 ||
                       pg_fail(error, PG_ERROR_LIMIT, "a string passes the limit of %u bytes",
                               PG_MAX_STRING_BYTES);
    }
    return TRUE;
}

static gboolean check_message(const ProtobufCMessage *message, GError **error)
{
    /*
     * protobuf-c accepts a field number 0 if it is encoded in more bytes than it needs, and then
     * cannot decode its own encoding of the message.
     */
    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        if (message->unknown_fields[i].tag == 0)
            return fail_as_malformed(message->descriptor, error);
    for (unsigned i = 0; i < message->descriptor->n_fields; i++)
        if (!check_field(message, &message->descriptor->fields[i], error))
            return FALSE;
    return TRUE;
}

void *pg_unpack(const ProtobufCMessageDescriptor *descriptor, const uint8_t *data,
                size_t size_bytes, GError **error)
{
    size_t used_bytes = 0;
    return pg_unpack_counted(descriptor, data, size_bytes, &used_bytes, error);
}

void *pg_unpack_counted(const ProtobufCMessageDescriptor *descriptor, const uint8_t *data,
                        size_t size_bytes, size_t *used_bytes, GError **error)
{
    size_t total_bytes = 0;
    ProtobufCAllocator allocator = {allocate_counted, release, &total_bytes};
    ProtobufCMessage *message = protobuf_c_message_unpack(descriptor, &allocator, size_bytes, data);
    *used_bytes += total_bytes;
    if (message && check_message(message, error))
        return message;

    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
    else if (total_bytes > MAX_UNPACKED_BYTES)
        pg_fail(error, PG_ERROR_LIMIT, "a message passes the limit of %zu bytes when decoded",
                MAX_UNPACKED_BYTES);
    else
        fail_as_malformed(descriptor, error);
    return NULL;
}
