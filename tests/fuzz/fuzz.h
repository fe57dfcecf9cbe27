/* What the fuzz targets share: ways past the checksums and the compression. */
#pragma once

#include <string.h>
#include <zlib.h>

#include "lib/model/budget.h"
#include "lib/recording/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

/* Makes the checksum of a whole frame right. */
static inline void fuzz_mend_frame(uint8_t *frame, size_t size_bytes)
{
    uint32_t checksum =
        GUINT32_TO_LE(crc32(0, frame + PG_FRAME_HEAD_BYTES, size_bytes - PG_FRAME_HEAD_BYTES));
    memcpy(frame + PG_FRAME_HEAD_BYTES - sizeof checksum, &checksum, sizeof checksum);
}

/* A new zstd frame that holds up to 128 KiB as they are, in one raw block. */
static inline ProtobufCBinaryData fuzz_store(const uint8_t *data, size_t size_bytes)
{
    size_bytes = MIN(size_bytes, 1 << 17);
    const uint32_t block = size_bytes << 3 | 1;
    const uint8_t head[] = {
        0x28, 0xb5,  0x2f,       0xfd,       0xa0, size_bytes, size_bytes >> 8, size_bytes >> 16,
        0,    block, block >> 8, block >> 16};
    uint8_t *stored = g_malloc(sizeof head + size_bytes);
    memcpy(stored, head, sizeof head);
    memcpy(stored + sizeof head, data, size_bytes);
    return (ProtobufCBinaryData){sizeof head + size_bytes, stored};
}

/* The real budget is seconds of work, which would leave a fuzzer no time for anything else. */
static inline void fuzz_shrink_budget(PgModel *model)
{
    model->limit_bytes = 4 << 20;
    model->step_count = PG_BASE_BUDGET_STEPS;
}
