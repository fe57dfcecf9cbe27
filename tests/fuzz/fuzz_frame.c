/* The input is a Frame message. One that decodes must encode to a frame that decodes the same. */
#include "lib/recording/batch_reader.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    size_t frame_bytes = size_bytes >= PG_FRAME_HEAD_BYTES ? pg_frame_size(data, NULL) : 0;
    if (frame_bytes && frame_bytes <= size_bytes)
        pg_frame_free(pg_frame_decode(data, frame_bytes, NULL));

    frame_bytes = PG_FRAME_HEAD_BYTES + size_bytes;
    g_autofree uint8_t *whole = g_malloc0(frame_bytes);
    memcpy(whole + PG_FRAME_HEAD_BYTES, data, size_bytes);
    fuzz_mend_frame(whole, frame_bytes);
    g_autoptr(GError) error = NULL;
    g_autoptr(Pagein__Frame) frame = pg_frame_decode(whole, frame_bytes, &error);
    g_assert(!frame != !error);
    if (!frame)
        return 0;
    if (frame->body_case == PG_FRAME(BATCH))
        pg_batch_body_check(frame->batch->body, NULL);

    g_autoptr(Pagein__Frame) copy = pg_frame_copy(frame);
    g_autoptr(GBytes) encoded = pg_frame_encode(copy);
    const uint8_t *again = g_bytes_get_data(encoded, &frame_bytes);
    g_assert(pg_frame_size(again, NULL) == frame_bytes);
    g_autoptr(Pagein__Frame) decoded = pg_frame_decode(again, frame_bytes, NULL);
    g_autoptr(GBytes) encoded_again = pg_frame_encode(decoded);
    g_assert(g_bytes_equal(encoded, encoded_again));
    return 0;
}
