#include "lib/recording/frame.h"

#include <string.h>
#include <zlib.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"
#include "lib/recording/unpack.h"

enum {
    LENGTH_OFFSET = 4,
    CHECKSUM_OFFSET = 8
};

static uint32_t load_le32(const uint8_t *data)
{
    uint32_t value;
    memcpy(&value, data, sizeof value);
    return GUINT32_FROM_LE(value);
}

static void store_le32(uint8_t *data, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    memcpy(data, &value, sizeof value);
}

void pg_frame_free(Pagein__Frame *frame)
{
    pagein__frame__free_unpacked(frame, NULL);
}

GBytes *pg_frame_encode(const Pagein__Frame *frame)
{
    size_t length = pagein__frame__get_packed_size(frame);
    uint8_t *data = g_malloc(PG_FRAME_HEAD_BYTES + length);
    uint8_t *message = data + PG_FRAME_HEAD_BYTES;
    pagein__frame__pack(frame, message);
    store_le32(data, load_le32((const uint8_t *)PG_FRAME_MARKER));
    store_le32(data + LENGTH_OFFSET, length);
    store_le32(data + CHECKSUM_OFFSET, crc32(0, message, length));
    return g_bytes_new_take(data, PG_FRAME_HEAD_BYTES + length);
}

size_t pg_frame_size(const uint8_t *head, GError **error)
{
    if (memcmp(head, PG_FRAME_MARKER, PG_FRAME_MARKER_BYTES) != 0)
        return pg_fail(error, PG_ERROR_FORMAT, "the data is not a pagein frame");
    uint32_t length = load_le32(head + LENGTH_OFFSET);
    if (length > PG_MAX_FRAME_BYTES)
        return pg_fail(error, PG_ERROR_LIMIT, "a frame of %u bytes passes the limit of %u", length,
                       PG_MAX_FRAME_BYTES);
    return PG_FRAME_HEAD_BYTES + (size_t)length;
}

Pagein__Frame *pg_frame_decode(const uint8_t *data, size_t size_bytes, GError **error)
{
    const uint8_t *message = data + PG_FRAME_HEAD_BYTES;
    size_t length = size_bytes - PG_FRAME_HEAD_BYTES;
    if (crc32(0, message, length) != load_le32(data + CHECKSUM_OFFSET)) {
        pg_fail(error, PG_ERROR_DAMAGED, "a frame does not match its checksum");
        return NULL;
    }
    return pg_unpack(&pagein__frame__descriptor, message, length, error);
}

Pagein__Frame *pg_frame_copy(const Pagein__Frame *frame)
{
    size_t length = pagein__frame__get_packed_size(frame);
    g_autofree uint8_t *message = g_malloc(length);
    pagein__frame__pack(frame, message);
    return pagein__frame__unpack(NULL, length, message);
}
