/*
 * A frame consists of a marker, a length, a CRC-32 and a Frame message. Both files and connections
 * carry frames.
 */
#pragma once

#include "lib/recording/item.h"

#define PG_FRAME_MARKER "\xb7pgf"
#define PG_FRAME_MARKER_BYTES 4
#define PG_FRAME_HEAD_BYTES 12

void pg_frame_free(Pagein__Frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pagein__Frame, pg_frame_free)

/* Returns new bytes that hold the frame as it is sent or written, with its head. */
GBytes *pg_frame_encode(const Pagein__Frame *frame);

/*
 * Returns the size of the whole frame, given the PG_FRAME_HEAD_BYTES at `head`. Returns 0 and sets
 * `error` if those bytes do not begin a frame, or if the frame is too large.
 */
size_t pg_frame_size(const uint8_t *head, GError **error);

/*
 * Decodes a whole frame, of the size that pg_frame_size() gave. Returns a new frame, or NULL if the
 * checksum is wrong or the message cannot be decoded.
 */
Pagein__Frame *pg_frame_decode(const uint8_t *data, size_t size_bytes, GError **error);

/* Does the same for the bytes of one frame, as pg_frame_encode() gives them. */
static inline Pagein__Frame *pg_frame_decode_bytes(GBytes *encoded, GError **error)
{
    return pg_frame_decode(g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded), error);
}

/* Returns a deep copy, which the caller frees with pg_frame_free(). */
Pagein__Frame *pg_frame_copy(const Pagein__Frame *frame);
