#include "probe/stacks/captures.h"

#include <linux/membarrier.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/producer/producer.h"
#include "probe/track/watcher.h"

/* While this much is held, the ring is left to fill, and the stacks that it drops are cut short. */
#define MAX_HELD_BYTES (24u << 20)
#define RECENT_PIECES 4093

#define FORGET_AFTER_NS (3 * PROBE_STACK_LIFETIME_NS)
/* A stack that comes after its event is looked for during this time. */
#define FOLLOWER_WAIT_NS UINT64_C(150000000)
#define BUSY_RECORD_WAIT_US 100
#define BUSY_RECORD_TRIES 2000

typedef struct {
    uint64_t address;
    size_t size_bytes;
    uint8_t bytes[];
} Piece;

typedef struct {
    uint64_t stamp;       /* This is that of the capture that `pieces` are for. */
    GPtrArray *pieces;    /* NULL if none are waiting */
    gboolean was_waiting; /* Some pieces were waiting at the last sweep too. */
    GQueue stacks;        /* ProbeCapture, oldest first */
    ProbeCapture *current;
    uint64_t top;
} Thread;

struct ProbeCaptures {
    ProbeCaptureFeed feed;
    ProbeWatcher *watcher; /* If it is NULL, only the main thread reads the feed. */
    uint64_t settled_ns;   /* No event before this time still has its stack to come. */

    GMutex lock;         /* This guards the members below. */
    GHashTable *threads; /* Thread, by tid */
    GQueue codes;        /* ProbeCapture */
    Piece *recent[RECENT_PIECES];
    uint64_t swept_stamp;
};

/* Pieces outlive any one owner, so this counts for the whole process, and atomically. */
static gssize held_bytes;

static void hold(gssize size_bytes)
{
    g_atomic_pointer_add(&held_bytes, size_bytes);
}

static void clear_piece(void *piece)
{
    hold(-(gssize)((Piece *)piece)->size_bytes);
}

static void release_piece(void *piece)
{
    g_atomic_rc_box_release_full(piece, clear_piece);
}

void probe_capture_free(ProbeCapture *capture)
{
    hold(-(gssize)capture->size_bytes);
    g_clear_pointer(&capture->pieces, g_ptr_array_unref);
    g_free(capture->unwound);
    g_free(capture);
}

static void free_thread(void *data)
{
    Thread *thread = data;
    g_clear_pointer(&thread->pieces, g_ptr_array_unref);
    g_queue_clear_full(&thread->stacks, (GDestroyNotify)probe_capture_free);
    g_clear_pointer(&thread->current, probe_capture_free);
    g_free(thread);
}

void probe_captures_read(ProbeCaptures *captures)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    if (__atomic_load_n(&held_bytes, __ATOMIC_RELAXED) < MAX_HELD_BYTES)
        captures->feed.read(captures->feed.data, captures);
}

static void empty_ring(void *captures)
{
    probe_captures_read(captures);
}

ProbeCaptures *probe_captures_new(ProbeCaptureFeed feed)
{
    ProbeCaptures *captures = g_new0(ProbeCaptures, 1);
    captures->feed = feed;
    g_mutex_init(&captures->lock);
    captures->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    captures->watcher = probe_watcher_new("stacks", feed.wake_fd, empty_ring, captures);
    return captures;
}

void probe_captures_free(ProbeCaptures *captures)
{
    g_clear_pointer(&captures->watcher, probe_watcher_free);
    for (size_t i = 0; i < RECENT_PIECES; i++)
        g_clear_pointer(&captures->recent[i], release_piece);
    g_queue_clear_full(&captures->codes, (GDestroyNotify)probe_capture_free);
    g_hash_table_unref(captures->threads);
    g_mutex_clear(&captures->lock);
    g_free(captures);
}

/* Returns the thread of `head`, without any pieces whose own record the ring had no room for. */
static Thread *thread_for(ProbeCaptures *captures, const ProbeStackHead *head)
{
    Thread *thread = g_hash_table_lookup(captures->threads, GUINT_TO_POINTER(head->tid));
    if (!thread)
        g_hash_table_insert(captures->threads, GUINT_TO_POINTER(head->tid),
                            thread = g_new0(Thread, 1));
    if (thread->stamp != head->stamp)
        g_clear_pointer(&thread->pieces, g_ptr_array_unref);
    thread->stamp = head->stamp;
    return thread;
}

void probe_captures_add_piece(ProbeCaptures *captures, const ProbeStackHead *head, uint64_t address,
                              const void *bytes, size_t size_bytes)
{
    Piece **piece = &captures->recent[address / PROBE_PIECE_BYTES % RECENT_PIECES];
    if (!*piece || (*piece)->address != address || (*piece)->size_bytes != size_bytes ||
        memcmp((*piece)->bytes, bytes, size_bytes) != 0) {
        g_clear_pointer(piece, release_piece);
        *piece = g_atomic_rc_box_alloc(sizeof(Piece) + size_bytes);
        **piece = (Piece){address, size_bytes};
        memcpy((*piece)->bytes, bytes, size_bytes);
        hold((gssize)size_bytes);
    }
    Thread *thread = thread_for(captures, head);
    thread->pieces = thread->pieces ?: g_ptr_array_new_with_free_func(release_piece);
    g_ptr_array_add(thread->pieces, g_atomic_rc_box_acquire(*piece));
}

void probe_captures_add(ProbeCaptures *captures, const ProbeStackHead *record)
{
    const ProbeStackRecord *stack =
        record->type == PROBE_STACK ? (const ProbeStackRecord *)record : NULL;
    size_t record_bytes =
        stack ? sizeof *stack +
                    (stack->state.native_count + stack->state.script_count) * sizeof *stack->frames
              : sizeof(ProbeCodeRecord);
    Thread *thread = thread_for(captures, record);
    thread->was_waiting = FALSE;
    ProbeCapture *capture = g_malloc(sizeof *capture + record_bytes);
    *capture = (ProbeCapture){.pieces = g_steal_pointer(&thread->pieces),
                              .head = memcpy(capture + 1, record, record_bytes)};
    capture->size_bytes = sizeof *capture + record_bytes +
                          (capture->pieces ? capture->pieces->len * sizeof(Piece *) : 0);
    hold((gssize)capture->size_bytes);
    g_queue_push_tail(stack ? &thread->stacks : &captures->codes, capture);
}

uint64_t probe_captures_top(const ProbeCaptures *captures, uint32_t tid)
{
    const Thread *thread = g_hash_table_lookup(captures->threads, GUINT_TO_POINTER(tid));
    return thread ? thread->top : 0;
}

void probe_captures_set_top(ProbeCaptures *captures, uint32_t tid, uint64_t top)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    Thread *thread = g_hash_table_lookup(captures->threads, GUINT_TO_POINTER(tid));
    if (thread)
        thread->top = top;
}

static void make_current(Thread *thread, ProbeCapture *capture)
{
    g_clear_pointer(&thread->current, probe_capture_free);
    thread->current = capture;
}

/* Makes the thread's latest stack up to `stamp` its current one. Returns the one after, or NULL. */
static const ProbeCapture *advance(Thread *thread, uint64_t stamp)
{
    const ProbeCapture *next;
    while ((next = g_queue_peek_head(&thread->stacks)) && next->head->stamp <= stamp)
        make_current(thread, g_queue_pop_head(&thread->stacks));
    return next;
}

static gboolean is_forgotten(void *tid G_GNUC_UNUSED, void *data, void *stamp)
{
    Thread *thread = data;
    uint64_t old_stamp = *(const uint64_t *)stamp - FORGET_AFTER_NS;
    advance(thread, old_stamp);
    /* Pieces whose record has not come are given until the next sweep. */
    gboolean is_waiting = thread->pieces && !thread->was_waiting;
    thread->was_waiting = thread->pieces != NULL;
    return !is_waiting && !thread->stacks.length &&
           (!thread->current || thread->current->head->stamp < old_stamp);
}

/* Sets `*has_later` if the thread has gone on to another stack, so that waiting is of no use. */
static ProbeCapture *find_held(ProbeCaptures *captures, uint32_t tid, ProbeStackTicket ticket,
                               gboolean *has_later)
{
    Thread *thread = g_hash_table_lookup(captures->threads, GUINT_TO_POINTER(tid));
    if (!thread)
        return NULL;
    const ProbeCapture *next = advance(thread, ticket.stamp - (ticket.event_ns != 0));
    *has_later = next != NULL;
    if (ticket.event_ns) {
        if (!next || next->stack->state.key != ticket.key ||
            (next->head->stamp != ticket.stamp &&
             captures->feed.recurs(captures->feed.data, next->head->stamp)))
            return NULL;
        make_current(thread, g_queue_pop_head(&thread->stacks));
    }
    if (!thread->current || thread->current->stack->state.key != ticket.key)
        return NULL;
    thread->current->top = thread->top;
    return thread->current;
}

static ProbeCapture *use_spare(ProbeCaptures *captures, uint32_t tid, const void *spare)
{
    Thread *thread = thread_for(captures, &(ProbeStackHead){.tid = tid});
    guint later_count = thread->stacks.length;
    captures->feed.add_spare(spare, captures);
    if (thread->stacks.length == later_count)
        return NULL;
    make_current(thread, g_queue_pop_tail(&thread->stacks));
    thread->current->is_spare = TRUE;
    return thread->current;
}

/*
 * A virtual CPU can be held up for any time between an event and its stack. The kernel writes both
 * in one read-side section of RCU, and this barrier outlasts all such sections. A kernel with
 * nohz_full refuses it, and there the wait that came before must do.
 */
static void settle(ProbeCaptures *captures)
{
    captures->settled_ns = pg_clock_now_ns();
    g_mutex_unlock(&captures->lock);
    syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
    g_mutex_lock(&captures->lock);
    captures->feed.read(captures->feed.data, captures);
}

ProbeCapture *probe_captures_find(ProbeCaptures *captures, uint32_t tid, ProbeStackTicket ticket)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    if (ticket.stamp > captures->swept_stamp + FORGET_AFTER_NS) {
        captures->swept_stamp = ticket.stamp;
        g_hash_table_foreach_remove(captures->threads, is_forgotten, &ticket.stamp);
    }
    gboolean has_later = FALSE;
    ProbeCapture *capture = find_held(captures, tid, ticket, &has_later);
    gboolean has_all = FALSE;
    for (int tries = 0; !capture && !has_later && !has_all && tries < BUSY_RECORD_TRIES; tries++) {
        /* A thread that was preempted may be in the middle of our record, or of one before it. */
        if (tries)
            g_usleep(BUSY_RECORD_WAIT_US);
        has_all = ticket.event_ns <= captures->settled_ns ||
                  pg_clock_now_ns() >= ticket.event_ns + FOLLOWER_WAIT_NS;
        has_all &= captures->feed.read(captures->feed.data, captures);
        capture = find_held(captures, tid, ticket, &has_later);
    }
    if (!capture && !has_later && ticket.event_ns > captures->settled_ns) {
        settle(captures);
        capture = find_held(captures, tid, ticket, &has_later);
    }
    return capture || !ticket.spare ? capture : use_spare(captures, tid, ticket.spare);
}

ProbeCapture *probe_captures_take_code(ProbeCaptures *captures)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    return g_queue_pop_head(&captures->codes);
}

/* Reads go up a stack, so the search begins at the piece that served the last one. */
static const Piece *find_piece(ProbeCapture *capture, uint64_t address)
{
    guint count = capture->pieces ? capture->pieces->len : 0;
    for (guint i = 0, index = capture->latest_piece; i < count;
         i++, index = index + 1 < count ? index + 1 : 0) {
        const Piece *piece = capture->pieces->pdata[index];
        if (address - piece->address < piece->size_bytes) {
            capture->latest_piece = index;
            return piece;
        }
    }
    return NULL;
}

size_t probe_capture_read(void *capture, uint64_t address, void *bytes, size_t size_bytes)
{
    size_t done = 0;
    for (const Piece *piece; done < size_bytes && (piece = find_piece(capture, address + done));) {
        size_t offset = address + done - piece->address;
        size_t part_bytes = MIN(size_bytes - done, piece->size_bytes - offset);
        memcpy((uint8_t *)bytes + done, piece->bytes + offset, part_bytes);
        done += part_bytes;
    }
    return done;
}
