#include "viewer/data/history.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/analysis/filter.h"
#include "lib/base/compare.h"
#include "lib/model/replay.h"
#include "lib/recording/bounds.h"

#define CACHED_ITEMS (6 << 15)

typedef struct {
    uint64_t position;
    uint64_t floor_ns; /* This is the time of the last item before the batch. */
    uint64_t last_time_ns;
    uint64_t spaces;
    uint64_t file_offset;
    uint32_t count;
    uint32_t size_bytes;
    GBytes *body; /* This is NULL once the batch has moved to the file. */
    Items *decoded;
} Entry;

struct History {
    GMutex lock;
    GArray *entries;
    GQueue cached; /* These are the numbers of the decoded entries, oldest first. */
    uint64_t cached_items;

    uint64_t memory_bytes;
    uint64_t held_bytes;
    guint first_held;
    int fd;
    uint64_t file_bytes;
    char *problem;
};

static void items_clear(void *data)
{
    Items *items = data;
    pg_batch_reader_free(items->reader);
    g_bytes_unref(items->body);
    g_free(items->items);
}

void items_unref(Items *items)
{
    g_atomic_rc_box_release_full(items, items_clear);
}

static void entry_clear(void *data)
{
    Entry *entry = data;
    g_bytes_unref(entry->body);
    g_clear_pointer(&entry->decoded, items_unref);
}

History *history_new(uint64_t memory_bytes)
{
    History *history = g_new0(History, 1);
    g_mutex_init(&history->lock);
    history->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_array_set_clear_func(history->entries, entry_clear);
    history->memory_bytes = memory_bytes;
    history->fd = -1;
    return history;
}

void history_free(History *history)
{
    if (history->fd >= 0)
        close(history->fd);
    g_queue_clear(&history->cached);
    g_array_unref(history->entries);
    g_mutex_clear(&history->lock);
    g_free(history->problem);
    g_free(history);
}

static Entry *entry_at(const History *history, guint number)
{
    return &g_array_index(history->entries, Entry, number);
}

/*
 * Returns the number of a batch's items, or its reader's memory counted in items if that is more.
 * The result is capped, because no batch may outweigh the whole cache.
 */
static uint32_t weight_of(const Items *items)
{
    size_t weight = pg_batch_reader_bytes(items->reader) / sizeof(PgItem);
    return CLAMP(weight, items->count, PG_MAX_BATCH_ITEMS);
}

static Items *decode(ProtobufCBinaryData body, const Entry *entry, GError **error)
{
    PgBatchReader *reader = pg_batch_reader_new(body, error);
    if (!reader)
        return NULL;
    Items *items = g_atomic_rc_box_new0(Items);
    items->position = entry->position;
    items->reader = reader;
    uint64_t time_ns = entry->floor_ns;
    for (size_t room = 0;; items->count++) {
        if (items->count == room) {
            room = room ? 2 * room : entry->count + 1;
            items->items = g_renew(PgItem, items->items, room);
        }
        PgItem *item = &items->items[items->count];
        if (!pg_batch_reader_next(reader, item))
            break;
        item->time_ns = time_ns = MAX(time_ns, item->time_ns);
        items->spaces |= pg_space_bit(item->space);
    }
    items->weight = weight_of(items);
    return items;
}

static void cache(History *history, guint number, Items *items)
{
    if (entry_at(history, number)->decoded)
        return;
    entry_at(history, number)->decoded = g_atomic_rc_box_acquire(items);
    g_queue_push_tail(&history->cached, GUINT_TO_POINTER(number));
    history->cached_items += items->weight;
    while (history->cached_items > CACHED_ITEMS) {
        Entry *oldest = entry_at(history, GPOINTER_TO_UINT(g_queue_pop_head(&history->cached)));
        history->cached_items -= oldest->decoded->weight;
        g_clear_pointer(&oldest->decoded, items_unref);
    }
}

/* Opens an unnamed file. It lies in the cache folder, since /tmp is often in memory. */
static int open_file(void)
{
    g_mkdir_with_parents(g_get_user_cache_dir(), 0700);
    g_autofree char *path = g_build_filename(g_get_user_cache_dir(), "pagein-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        unlink(path);
    return fd;
}

/*
 * Moves the oldest batches out of memory. It may read the entries without the lock, because only
 * the appending thread, which calls it, changes the fields that it reads.
 */
static void spill(History *history)
{
    while (history->held_bytes > history->memory_bytes) {
        Entry *entry = entry_at(history, history->first_held++);
        if (history->fd < 0)
            history->fd = open_file();
        gboolean saved = FALSE;
        if (history->fd >= 0) {
            errno = ENOSPC; /* A short write does not set errno. */
            saved = pwrite(history->fd, g_bytes_get_data(entry->body, NULL), entry->size_bytes,
                           history->file_bytes) == entry->size_bytes;
        }
        const char *cause = g_strerror(errno);

        g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
        history->held_bytes -= entry->size_bytes;
        g_clear_pointer(&entry->body, g_bytes_unref);
        entry->file_offset = history->file_bytes;
        entry->size_bytes *= saved;
        history->file_bytes += entry->size_bytes;
        if (!saved && !history->problem)
            history->problem = g_strdup_printf(
                "earlier moments are incomplete, since their events cannot be kept in %s: %s; "
                "set XDG_CACHE_HOME to a folder with room",
                g_get_user_cache_dir(), cause);
    }
}

Items *history_append(History *history, ProtobufCBinaryData body, GError **error)
{
    Entry entry = {.size_bytes = body.len};
    if (history->entries->len) {
        const Entry *last = entry_at(history, history->entries->len - 1);
        entry.position = last->position + last->count;
        entry.floor_ns = last->last_time_ns;
        entry.count = last->count; /* This is a guess, for decode() to size its array by. */
    }
    Items *items = decode(body, &entry, error);
    if (!items || items->count == 0)
        return items;
    entry.count = items->count;
    entry.last_time_ns = items->items[items->count - 1].time_ns;
    entry.spaces = items->spaces;
    entry.body = g_bytes_new(body.data, body.len);
    items->body = g_bytes_ref(entry.body);

    spill(history);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
    history->held_bytes += body.len;
    g_array_append_val(history->entries, entry);
    cache(history, history->entries->len - 1, items);
    return items;
}

/*
 * Returns the number of the first entry that ends after `position` and, unless it is NULL, after
 * `time_ns`. Returns the count of entries if none does.
 */
static guint search(const History *history, uint64_t position, const uint64_t *time_ns)
{
    return PG_FIRST_WHERE(i, history->entries->len,
                          entry_at(history, i)->position + entry_at(history, i)->count > position &&
                              (!time_ns || entry_at(history, i)->last_time_ns > *time_ns));
}

/* Copies the entry that holds a position, with new references. Returns FALSE if there is none. */
static gboolean look_up(History *history, uint64_t position, Entry *entry, guint *number)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
    *number = search(history, position, NULL);
    if (*number == history->entries->len)
        return FALSE;
    *entry = *entry_at(history, *number);
    if (entry->body)
        g_bytes_ref(entry->body);
    if (entry->decoded)
        entry->decoded = g_atomic_rc_box_acquire(entry->decoded);
    return TRUE;
}

static Items *load(const History *history, Entry *entry)
{
    if (entry->decoded)
        return g_steal_pointer(&entry->decoded);
    if (entry->body) {
        uint8_t *data = (uint8_t *)g_bytes_get_data(entry->body, NULL);
        return decode((ProtobufCBinaryData){entry->size_bytes, data}, entry, NULL);
    }
    g_autofree uint8_t *data = g_malloc(entry->size_bytes);
    if (!data || pread(history->fd, data, entry->size_bytes, entry->file_offset) !=
                     (ssize_t)entry->size_bytes)
        return NULL;
    return decode((ProtobufCBinaryData){entry->size_bytes, data}, entry, NULL);
}

Items *history_fetch(History *history, uint64_t position)
{
    Entry entry;
    guint number;
    if (!look_up(history, position, &entry, &number))
        return NULL;
    Items *items = load(history, &entry);
    entry_clear(&entry);
    if (items) {
        g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
        cache(history, number, items);
    }
    return items;
}

uint64_t history_position_after(History *history, uint64_t time_ns)
{
    g_mutex_lock(&history->lock);
    guint number = search(history, 0, &time_ns);
    const Entry *before = number ? entry_at(history, number - 1) : NULL;
    uint64_t position = before ? before->position + before->count : 0;
    g_mutex_unlock(&history->lock);

    g_autoptr(Items) items = history_fetch(history, position);
    for (uint32_t i = 0; items && i < items->count && items->items[i].time_ns <= time_ns; i++)
        position++;
    return position;
}

HistorySize history_size(History *history)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
    return (HistorySize){history->entries->len * sizeof(Entry), history->file_bytes};
}

char *history_problem(History *history)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
    return g_strdup(history->problem);
}

void history_walk(History *history, const Walk *walk, GCancellable *cancel)
{
    Entry entry;
    guint number;
    for (uint64_t first = walk->first, end = walk->end;
         first < end && !g_cancellable_is_cancelled(cancel) &&
         look_up(history, walk->backwards ? end - 1 : first, &entry, &number);) {
        g_autoptr(Items) items =
            !walk->spaces || (walk->spaces & entry.spaces) ? load(history, &entry) : NULL;
        entry_clear(&entry);
        uint64_t low = MAX(first, entry.position);
        uint64_t high = MIN(end, entry.position + entry.count);
        for (uint64_t i = 0; items && i < high - low; i++) {
            uint64_t position = walk->backwards ? high - 1 - i : low + i;
            if (!walk->visit(&items->items[position - entry.position], position, walk->data))
                return;
        }
        if (walk->backwards)
            end = low;
        else
            first = high;
    }
}

void history_replay(History *history, uint64_t first, uint64_t end, PgModel *model,
                    const PgObserver *observer, GCancellable *cancel)
{
    Entry entry;
    guint number;
    while (first < end && !g_cancellable_is_cancelled(cancel) &&
           look_up(history, first, &entry, &number)) {
        g_autoptr(Items) items = load(history, &entry);
        entry_clear(&entry);
        uint64_t count = MIN(end, entry.position + entry.count) - first;
        if (items &&
            !pg_replay_items(&items->items[first - entry.position], count, model, observer, NULL))
            return;
        first += count;
    }
}
