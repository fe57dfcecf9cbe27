#include "lib/recording/file_search.h"

#include "lib/recording/bytes.h"

/* A search backwards reads the file in windows, each twice as large as the one before. */
#define MIN_WINDOW_BYTES (UINT64_C(1) << 12)
#define MAX_WINDOW_BYTES (UINT64_C(1) << 22)

typedef struct {
    uint64_t floor;
    uint64_t start;
    uint64_t end;
} Window;

/* Moves to the window before, and returns FALSE if there is none. The first window is empty. */
static gboolean step_back(PgScanner *scanner, Window *window)
{
    if (window->start <= window->floor || !pg_scanner_await(scanner, -1, 0, NULL))
        return FALSE;
    uint64_t size_bytes = 2 * (window->end - window->start);
    size_bytes = CLAMP(size_bytes, MIN_WINDOW_BYTES, MAX_WINDOW_BYTES);
    window->end = window->start;
    window->start -= MIN(size_bytes, window->start - window->floor);
    pg_scanner_seek(scanner, window->start);
    return TRUE;
}

static Pagein__Frame *next_frame(PgScanner *scanner, uint64_t end)
{
    Pagein__Frame *frame = NULL;
    pg_scanner_find(scanner, end, &frame, NULL);
    return frame;
}

static uint64_t time_of(const Pagein__Frame *frame)
{
    switch (frame->body_case) {
    case PG_FRAME(BATCH):
        return frame->batch->last_time_ns;
    case PG_FRAME(CHECKPOINT):
        return frame->checkpoint->time_ns;
    case PG_FRAME(END):
        return frame->end->time_ns;
    default:
        return 0;
    }
}

uint64_t pg_search_last_time_ns(PgScanner *scanner)
{
    uint64_t time_ns = 0;
    Window window = {0, scanner->size_bytes, scanner->size_bytes};
    while (!time_ns && step_back(scanner, &window))
        for (Pagein__Frame *frame; (frame = next_frame(scanner, window.end)); pg_frame_free(frame))
            time_ns = MAX(time_ns, time_of(frame));
    return time_ns;
}

uint64_t pg_search_time(PgScanner *scanner, uint64_t time_ns)
{
    uint64_t low = 0;
    uint64_t high = scanner->size_bytes;
    while (low + MIN_WINDOW_BYTES < high) {
        uint64_t middle = low + (high - low) / 2;
        pg_scanner_seek(scanner, middle);
        g_autoptr(Pagein__Frame) frame = next_frame(scanner, high);
        if (frame && time_of(frame) <= time_ns)
            low = pg_scanner_position(scanner);
        else
            high = middle;
    }
    return MAX(low, high);
}

void pg_file_checkpoint_clear(PgFileCheckpoint *checkpoint)
{
    g_clear_pointer(&checkpoint->parts, g_ptr_array_unref);
    checkpoint->offset = 0;
}

/*
 * Takes a first part, and reads the other parts, which must follow it at once. If one is missing,
 * this returns NULL, and leaves the scanner after the first part.
 */
static GPtrArray *read_parts(PgScanner *scanner, Pagein__Frame *first)
{
    uint64_t offset = pg_scanner_position(scanner);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)pg_frame_free);
    g_ptr_array_add(parts, first);
    while (parts->len < first->checkpoint->part_count) {
        g_autoptr(Pagein__Frame) frame = next_frame(scanner, pg_scanner_position(scanner) + 1);
        if (!frame || frame->body_case != PG_FRAME(CHECKPOINT) ||
            frame->checkpoint->batch_count != first->checkpoint->batch_count ||
            frame->checkpoint->part != parts->len) {
            pg_scanner_seek(scanner, offset);
            return NULL;
        }
        g_ptr_array_add(parts, g_steal_pointer(&frame));
    }
    return g_steal_pointer(&parts);
}

PgFileCheckpoint pg_search_checkpoint(PgScanner *scanner, ProtobufCBinaryData run_id,
                                      uint64_t time_ns, uint64_t floor)
{
    PgFileCheckpoint found = {0};
    uint64_t end = pg_search_time(scanner, time_ns);
    for (Window window = {floor, end, end}; !found.parts && step_back(scanner, &window);) {
        for (Pagein__Frame *frame; (frame = next_frame(scanner, window.end));
             pg_frame_free(frame)) {
            if (frame->body_case != PG_FRAME(CHECKPOINT) || frame->checkpoint->part != 0 ||
                frame->checkpoint->time_ns > time_ns ||
                !pg_bytes_equal(frame->checkpoint->run_id, run_id))
                continue;
            GPtrArray *parts = read_parts(scanner, g_steal_pointer(&frame));
            if (parts) {
                pg_file_checkpoint_clear(&found);
                found = (PgFileCheckpoint){parts, pg_scanner_position(scanner)};
            }
        }
    }
    return found;
}
