/*
 * The probe reads the tables while the process lives. When they are about to vanish, at exit or
 * exec, the library itself sends what the probe has not read yet.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/common/exec.h"
#include "preload/heap/reading.h"
#include "preload/heap/shadow.h"

#define LIBRARY_NAME "libpagein-heap.so"

typedef struct {
    size_t count;
    HeapRow rows[HEAP_MESSAGE_ROW_COUNT];
} Outbox;

static const void *view(void *data __attribute__((unused)), HeapPart part __attribute__((unused)),
                        uint64_t address, size_t size_bytes __attribute__((unused)))
{
    return (const void *)address;
}

static void flush(Outbox *outbox)
{
    if (outbox->count)
        library_send(HEAP_MESSAGE_ROWS, (uintptr_t)outbox->rows, outbox->count * sizeof(HeapRow));
    outbox->count = 0;
}

static void add_row(void *data, const HeapRow *row)
{
    Outbox *outbox = data;
    outbox->rows[outbox->count++] = *row;
    if (outbox->count == HEAP_MESSAGE_ROW_COUNT)
        flush(outbox);
}

/* It is safe to call this in a signal's handler, and between vfork() and exec. */
__attribute__((destructor)) static void hand_over(void)
{
    if (!library.follows)
        return;
    HeapHeader *header = &ROOT->header;
    uint32_t since_epoch =
        header->read_epoch > header->sent_epoch ? header->read_epoch : header->sent_epoch;
    if (header->stamp < since_epoch)
        return;
    __atomic_fetch_add(&header->own_steps, HEAP_EPOCH_STEP, __ATOMIC_SEQ_CST);
    uint32_t epoch = shadow_epoch();
    Outbox outbox;
    outbox.count = 0;
    heap_reading_go_on(&(HeapReading){.view = view,
                                      .add_row = add_row,
                                      .data = &outbox,
                                      .since_epoch = since_epoch,
                                      .zone_place = header->first_zone_place});
    flush(&outbox);
    header->sent_epoch = epoch;
}

/* PAGEIN_MARK calls this through a weak symbol, so that the run knows the heap at each mark. */
EXPORTED void pagein_heap_flush(void);
void pagein_heap_flush(void)
{
    hand_over();
}

void exec_prepare(const char *program __attribute__((unused)),
                  bool searches __attribute__((unused)),
                  char *const *environment __attribute__((unused)))
{
    hand_over();
}

__attribute__((constructor)) static void on_load(void)
{
    at_quick_exit(hand_over);
    /* A script may choose an allocator by setting LD_PRELOAD, and so drop this library. */
    const char *preloads = getenv("LD_PRELOAD") ?: "";
    size_t length = strcspn(preloads, ": ");
    if (length < sizeof exec_first_preload &&
        memmem(preloads, length, LIBRARY_NAME, strlen(LIBRARY_NAME)))
        memcpy(exec_first_preload, preloads, length);
}

EXPORTED void _exit(int status)
{
    library_start();
    hand_over();
    next._exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}
