/* Wherever a recording is cut or damaged, its intact batches are given and the rest is named. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/net/remote_source.h"
#include "lib/recording/batch_writer.h"
#include "lib/recording/bounds.h"
#include "lib/recording/frame.h"
#include "lib/recording/source.h"
#include "tests/support/check.h"
#include "tests/support/random_run.h"

/* Frame 0 is the header, frames 1 to BATCH_COUNT are the batches, and the last is the end. */
#define BATCH_COUNT 4
#define FRAME_COUNT (BATCH_COUNT + 2)

typedef struct {
    GByteArray *bytes;
    size_t frame_count;
    size_t starts[FRAME_COUNT + 1];
    uint32_t event_counts[FRAME_COUNT];
} Sample;

static void append_frame(Sample *sample, const Pagein__Frame *frame)
{
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    sample->starts[sample->frame_count++] = sample->bytes->len;
    g_byte_array_append(sample->bytes, g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded));
    sample->starts[sample->frame_count] = sample->bytes->len;
}

static void append_batch(const Pagein__Batch *batch, void *data)
{
    Sample *sample = data;
    sample->event_counts[sample->frame_count] = batch->event_count;
    append_frame(sample, &PG_FRAME_OF(BATCH, batch, (Pagein__Batch *)batch));
}

static void write_item(const PgItem *item, void *writer)
{
    pg_batch_writer_add(writer, item);
}

static int make_sample(void **state)
{
    Sample *sample = *state = g_new0(Sample, 1);
    sample->bytes = g_byte_array_new();
    g_byte_array_append(sample->bytes, (const guint8 *)PG_FILE_MAGIC "\1\0\0", PG_FILE_HEAD_BYTES);
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.host = pg_bytes_of("example");
    append_frame(sample, &PG_FRAME_OF(HEADER, header, &header));

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(PgBatchWriter) writer = pg_batch_writer_new(append_batch, sample);
    RandomRun run = {random, .take = write_item, .data = writer};
    for (int batch = 0; batch < BATCH_COUNT; batch++) {
        for (int i = 0; i < 4 + batch; i++)
            give_item(&run);
        pg_batch_writer_flush(writer);
    }
    Pagein__RunEnd end = pg_batch_writer_end(writer);
    append_frame(sample, &PG_FRAME_OF(END, end, &end));
    return 0;
}

static int free_sample(void **state)
{
    Sample *sample = *state;
    g_byte_array_unref(sample->bytes);
    g_free(sample);
    return 0;
}

static PgSource *open_bytes(const uint8_t *data, size_t size_bytes, GError **error)
{
    int fd = memfd_create("recording", 0);
    assert_int_equal(write(fd, data, size_bytes), size_bytes);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    PgSource *source = pg_source_open(path, NULL, error);
    close(fd);
    return source;
}

G_GNUC_PRINTF(2, 3) static void assert_says(const char *message, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *wanted = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!message || !strstr(message, wanted))
        fail_msg("\"%s\" does not say \"%s\"", message ? message : "", wanted);
}

static void check_message(const Sample *sample, const gboolean *intact, const char *damage)
{
    int last_intact = 0;
    uint32_t missing_events = 0;
    for (int frame = 1; frame < FRAME_COUNT; frame++) {
        if (!intact[frame]) {
            missing_events += sample->event_counts[frame];
            continue;
        }
        if (frame - last_intact == 2)
            assert_says(damage, "batch %d is missing, with %u events", frame - 1, missing_events);
        else if (frame - last_intact > 2)
            assert_says(damage, "batches %d to %d are missing, with %u events", last_intact + 1,
                        frame - 1, missing_events);
        last_intact = frame;
        missing_events = 0;
    }
    if (!intact[0])
        assert_says(damage, "its header is missing");
    if (!intact[FRAME_COUNT - 1])
        assert_says(damage, "cut short after batch %d", last_intact);
}

static void check_reading(const Sample *sample, const uint8_t *data, size_t size_bytes)
{
    gboolean intact[FRAME_COUNT];
    int intact_count = 0;
    for (int frame = 0; frame < FRAME_COUNT; frame++) {
        size_t start = sample->starts[frame];
        size_t end = sample->starts[frame + 1];
        intact_count += intact[frame] =
            end <= size_bytes &&
            memcmp(data + start, sample->bytes->data + start, end - start) == 0;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(PgSource) source = open_bytes(data, size_bytes, &error);
    if (size_bytes >= PG_FILE_HEAD_BYTES && memcmp(data, PG_FILE_MAGIC, PG_FILE_MAGIC_BYTES) == 0 &&
        data[8] > PG_FILE_VERSION && data[8] <= PG_LAST_FILE_VERSION &&
        !(data[9] | data[10] | data[11])) {
        assert_true(g_error_matches(error, PG_ERROR, PG_ERROR_VERSION));
        return;
    }
    assert_int_equal(source != NULL, intact_count > 0);
    if (!source)
        return;

    for (int number = 1; number < FRAME_COUNT; number++) {
        if (!intact[number])
            continue;
        const Pagein__Frame *frame = pg_source_next(source, &error);
        assert_non_null(frame);
        g_autoptr(GBytes) encoded = pg_frame_encode(frame);
        assert_memory_equal(g_bytes_get_data(encoded, NULL), data + sample->starts[number],
                            g_bytes_get_size(encoded));
    }
    assert_null(pg_source_next(source, &error));
    assert_null(error);
    g_autofree char *damage = pg_source_damage(source);
    assert_int_equal(damage == NULL, intact_count == FRAME_COUNT);
    check_message(sample, intact, damage);
}

static void test_every_cut(void **state)
{
    const Sample *sample = *state;
    for (size_t size_bytes = 0; size_bytes <= sample->bytes->len; size_bytes++)
        check_reading(sample, sample->bytes->data, size_bytes);
}

static void test_every_byte_changed(void **state)
{
    const Sample *sample = *state;
    g_autofree uint8_t *data = g_memdup2(sample->bytes->data, sample->bytes->len);
    for (size_t i = 0; i < sample->bytes->len; i++) {
        const uint8_t changes[] = {0xff, 1 << i % 8};
        for (size_t change = 0; change < sizeof changes; change++) {
            data[i] ^= changes[change];
            check_reading(sample, data, sample->bytes->len);
            data[i] ^= changes[change];
        }
    }
}

static void test_stretches_overwritten(void **state)
{
    const Sample *sample = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const int size_bytes = (int)sample->bytes->len;
    for (int round = 0; round < 1500; round++) {
        g_autofree uint8_t *data = g_memdup2(sample->bytes->data, size_bytes);
        for (int count = g_rand_int_range(random, 1, 4); count > 0; count--) {
            int start = g_rand_int_range(random, -100, size_bytes);
            int end = start + g_rand_int_range(random, 1, 300);
            for (int i = MAX(start, 0); i < MIN(end, size_bytes); i++)
                data[i] = round % 3 == 0   ? 0
                          : round % 3 == 1 ? g_rand_int(random)
                                           : (uint8_t)(PG_FRAME_MARKER "\x30\0\0")[i % 8];
        }
        check_reading(sample, data, size_bytes - (round % 5 ? 0 : round % 200));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_cut),
        cmocka_unit_test(test_every_byte_changed),
        cmocka_unit_test(test_stretches_overwritten),
    };
    return cmocka_run_group_tests(tests, make_sample, free_sample);
}
