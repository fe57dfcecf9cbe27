/* A frame: a marker, a length, a CRC-32 and a Frame message. Files and connections both hold them.
 */
#pragma once

#include "lib/recording/item.h"

#define PG_FRAME_MARKER "\xb7pgf"
#define PG_FRAME_MARKER_BYTES 4
#define PG_FRAME_HEAD_BYTES 12

void pg_frame_free(Pagein__Frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pagein__Frame, pg_frame_free)

/* The frame as it is sent and stored, head included. */
GBytes *pg_frame_encode(const Pagein__Frame *frame);

/* From the PG_FRAME_HEAD_BYTES at `head`, the size of the whole frame; 0 if it is none. */
size_t pg_frame_size(const uint8_t *head, GError **error);

/* Checks and decodes a whole frame, of the size that pg_frame_size() gave. NULL on failure. */
Pagein__Frame *pg_frame_decode(const uint8_t *data, size_t size_bytes, GError **error);

/* A deep copy, for pg_frame_free(). */
Pagein__Frame *pg_frame_copy(const Pagein__Frame *frame);
