/* Decodes a BatchBody as pg_unpack() does, but its columns several times faster. */
#pragma once

#include "stream/item.h"

Pagein__BatchBody *pg_body_unpack(const uint8_t *data, size_t size_bytes, GError **error);
