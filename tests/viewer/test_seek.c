/* A past moment of a run that is too large for snapshots has the pages that a replay gives. */
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/model/apply.h"
#include "lib/producer/producer.h"
#include "tests/support/check.h"
#include "viewer/data/seek.h"

#define PROCESSES 4
#define PAGES 65536
#define BATCHES 24
#define BATCH_ITEMS 3000
#define HISTORY_BYTES (8u << 20)

static void write_run(const char *path)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.producer = PAGEIN__PRODUCER__PRODUCER_EBPF;
    PgProducer *producer = pg_producer_new(&header, &(PgProducerOptions){.path = path}, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t time_ns = pg_clock_now_ns();
    for (uint32_t i = 0; i < BATCHES * BATCH_ITEMS; i++) {
        gboolean fills = i < PROCESSES * PAGES / 512;
        uint64_t cell = fills ? i * 512 : (uint64_t)g_rand_int_range(random, 0, PROCESSES * PAGES);
        PgItem item = {fills   ? PG_KIND(RESIDENT)
                       : i % 2 ? PG_KIND(MAJOR)
                               : PG_KIND(SWAP_OUT),
                       1 + cell / PAGES, time_ns++,
                       .event = {.address = cell % PAGES * 4096,
                                 .extra_pages = fills ? 511 : 0,
                                 .frame = 1 + cell,
                                 .swap_device = 1,
                                 .swap_slot = 1 + cell}};
        pg_producer_add(producer, &item);
        if (i % BATCH_ITEMS == BATCH_ITEMS - 1)
            pg_producer_flush(producer);
    }
    assert_true(pg_producer_finish(producer));
}

static void assert_same_chunk(uint64_t first G_GNUC_UNUSED, const void *one, const void *other,
                              void *table)
{
    assert_true(one && other);
    assert_true(memcmp(one, other, PG_TABLE_CHUNK_ENTRIES * pg_table_entry_bytes(table)) == 0);
}

static void assert_same_table(PgTable *one, const PgTable *other)
{
    assert_true(one && other);
    pg_table_compare(one, other, assert_same_chunk, one);
}

static void check_cursor(Run *run, uint64_t position)
{
    g_autoptr(PgModel) wanted = pg_model_new(run->head->header);
    run_trust_replay(wanted);
    run_replay(run, 0, position, wanted, NULL, NULL);
    assert_int_equal(run->cursor_position, position);
    assert_int_equal(run->cursor->event_count, wanted->event_count);
    assert_int_equal(run->cursor->memory.resident_pages, wanted->memory.resident_pages);
    assert_same_table(run->cursor->memory.frames.table, wanted->memory.frames.table);
    assert_same_table(run->cursor->memory.swap[1].table, wanted->memory.swap[1].table);
    for (uint32_t space = 1; space <= PROCESSES; space++)
        assert_same_table(pg_model_process(run->cursor, space)->pages,
                          pg_model_process(wanted, space)->pages);
}

static gboolean has_caught_up(Run *run)
{
    run_lock(run);
    gboolean caught_up = run->caught_up || run->error;
    run_unlock(run);
    return caught_up;
}

static void test_jumps_along_the_trail(void **state G_GNUC_UNUSED)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("pagein-seek-XXXXXX", &path, NULL));
    write_run(path);
    Run *run = run_open(path, &(RunOptions){.memory_bytes = HISTORY_BYTES}, NULL, NULL);
    while (!has_caught_up(run))
        g_main_context_iteration(NULL, TRUE);
    g_unlink(path);
    assert_int_equal(run->state, RUN_COMPLETE);

    Rewind *rewind =
        trail_rewind(run->trail, run->position / 2, snapshots_before(run->snapshots, 0));
    assert_true(rewind && rewind_step(rewind));
    assert_null(rewind_finish(rewind).model);

    static const int percents[] = {50, 49, 30, 95, 10, 60, 100, 2};
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        seek_cursor(run, run->position * percents[i] / 100, NULL);
        check_cursor(run, run->position * percents[i] / 100);
    }
    g_autoptr(GCancellable) cancel = g_cancellable_new();
    g_cancellable_cancel(cancel);
    seek_cursor(run, run->position / 2, cancel);
    check_cursor(run, run->cursor_position);
    run_close(run);
    while (g_main_context_iteration(NULL, FALSE))
        continue;
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_jumps_along_the_trail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
