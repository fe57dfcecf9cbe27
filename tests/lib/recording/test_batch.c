/* Random items come back from batches exactly as they went in. */
#include "lib/recording/batch_reader.h"
#include "lib/recording/batch_writer.h"
#include "lib/recording/bounds.h"
#include "tests/support/check.h"

typedef struct {
    GRand *random; /* seeded like the writer's, so it makes the same items again */
    uint64_t batch_count;
    uint64_t event_count;
    uint64_t item_count;
} Checker;

typedef struct {
    PgItem item;
    Pagein__Note note;
    Pagein__Range range;
    uint8_t lengths[8];
} Sample;

/* Mostly 0 in some fields, so that columns start late or stay empty. */
static uint64_t random_value(GRand *random, int one_in)
{
    if (g_rand_int_range(random, 0, one_in) != 0)
        return 0;
    uint64_t value = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    return value >> g_rand_int_range(random, 0, 64);
}

static void make_event(GRand *random, PgEvent *event)
{
    event->access = random_value(random, 1) % PG_ACCESS_COUNT;
    event->reason = random_value(random, 50) % PG_REASON_COUNT;
    event->tid = random_value(random, 1);
    event->stack = random_value(random, 2);
    event->extra_pages = random_value(random, 9) % PG_MAX_EVENT_PAGES;
    event->swap_device = random_value(random, 5000);
    event->file = random_value(random, 9);
    event->address = random_value(random, 1);
    event->ip = random_value(random, 1);
    event->instructions = random_value(random, 1);
    event->frame = random_value(random, 3);
    event->old_frame = random_value(random, 50000);
    event->swap_slot = random_value(random, 500);
    event->file_page = random_value(random, 9);
    event->latency_ns = random_value(random, 2);
}

static void make_sample(GRand *random, Sample *sample)
{
    memset(sample, 0, sizeof *sample);
    PgItem *item = &sample->item;
    item->kind = g_rand_int_range(random, 0, PG_KIND_COUNT);
    item->space = random_value(random, 1);
    item->time_ns = random_value(random, 1);
    if (item->kind == PG_KIND(NOTE)) {
        pagein__range__init(&sample->range);
        sample->range.start = random_value(random, 1);
        sample->note = PG_NOTE_OF(UNMAP, unmap, &sample->range);
        item->note = &sample->note;
    } else if (item->kind == PG_KIND(BLOCK)) {
        item->block.address = random_value(random, 1);
        item->block.instruction_count = g_rand_int_range(random, 1, 9);
        item->block.lengths = sample->lengths;
        for (uint32_t i = 0; i < item->block.instruction_count; i++)
            item->block.size_bytes += sample->lengths[i] = g_rand_int_range(random, 1, 16);
    } else {
        make_event(random, &item->event);
    }
}

static void assert_same(const PgItem *got, const PgItem *wanted)
{
    assert_int_equal(got->kind, wanted->kind);
    assert_int_equal(got->space, wanted->space);
    assert_int_equal(got->time_ns, wanted->time_ns);
    if (got->kind == PG_KIND(NOTE)) {
        assert_int_equal(got->note->unmap->start, wanted->note->unmap->start);
    } else if (got->kind == PG_KIND(BLOCK)) {
        assert_int_equal(got->block.address, wanted->block.address);
        assert_int_equal(got->block.size_bytes, wanted->block.size_bytes);
        assert_memory_equal(got->block.lengths, wanted->block.lengths,
                            wanted->block.instruction_count);
    } else {
        assert_memory_equal(&got->event, &wanted->event, sizeof got->event);
    }
}

static void check_batch(const Pagein__Batch *batch, void *data)
{
    Checker *checker = data;
    assert_int_equal(batch->number, ++checker->batch_count);
    assert_int_equal(batch->events_before, checker->event_count);
    g_autoptr(PgBatchReader) reader = pg_batch_reader_new(batch->body, NULL);
    assert_non_null(reader);
    PgItem item;
    for (memset(&item, 0, sizeof item); pg_batch_reader_next(reader, &item);
         memset(&item, 0, sizeof item)) {
        Sample wanted;
        make_sample(checker->random, &wanted);
        assert_same(&item, &wanted.item);
        checker->event_count += pg_kind_is_event(item.kind);
        checker->item_count++;
    }
    assert_int_equal(batch->events_before + batch->event_count, checker->event_count);
}

static void test_items_round_trip(void **state G_GNUC_UNUSED)
{
    const int item_count = 100000;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GRand) same_random = g_rand_copy(random);
    Checker checker = {.random = same_random};
    g_autoptr(PgBatchWriter) writer = pg_batch_writer_new(check_batch, &checker);
    for (int i = 1; i <= item_count; i++) {
        Sample sample;
        make_sample(random, &sample);
        pg_batch_writer_add(writer, &sample.item);
        if (i < 50 || (i < 5000 && i % 97 == 0))
            pg_batch_writer_flush(writer);
    }
    pg_batch_writer_flush(writer);
    assert_int_equal(checker.item_count, item_count);
    assert_int_equal(pg_batch_writer_end(writer).event_count, checker.event_count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_items_round_trip)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
