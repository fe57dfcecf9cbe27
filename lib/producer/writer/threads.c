#include "lib/producer/writer/threads.h"

/* These mirror agent/include/pagein.h. Programs that are built already rely on them. */
#define PART_TAG 0x1c
#define FIRST_PART 1
#define LAST_PART 2
#define MAX_MARK_BYTES 1024

typedef struct {
    char *name;
    GString *mark; /* The parts of a mark so far. It is NULL between marks. */
} Thread;

struct PgThreads {
    const PgNoteWriter *writer;
    uint32_t space;
    GHashTable *by_tid; /* Thread */
};

static void drop_mark(Thread *thread)
{
    if (thread->mark)
        g_string_free(g_steal_pointer(&thread->mark), TRUE);
}

static void free_thread(void *data)
{
    Thread *thread = data;
    drop_mark(thread);
    g_free(thread->name);
    g_free(thread);
}

PgThreads *pg_threads_new(const PgNoteWriter *writer, uint32_t space)
{
    PgThreads *threads = g_new(PgThreads, 1);
    *threads = (PgThreads){writer, space, g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
    return threads;
}

void pg_threads_free(PgThreads *threads)
{
    g_hash_table_unref(threads->by_tid);
    g_free(threads);
}

gboolean pg_threads_is_mark(const char *name)
{
    return (*name & ~(FIRST_PART | LAST_PART)) == PART_TAG;
}

/* A mark whose first part was lost is dropped, since the rest would pass for another name. */
static void add_part(const PgThreads *threads, Thread *thread, uint32_t tid, const char *part)
{
    if (*part & FIRST_PART) {
        drop_mark(thread);
        thread->mark = g_string_new(NULL);
    }
    if (!thread->mark)
        return;
    if (thread->mark->len < MAX_MARK_BYTES)
        g_string_append(thread->mark, part + 1);
    if (*part & LAST_PART) {
        pg_write_mark(threads->writer, threads->space, thread->mark->str, tid, 0);
        drop_mark(thread);
    }
}

void pg_threads_rename(PgThreads *threads, uint32_t tid, const char *name)
{
    if (!name)
        return;
    Thread *thread = g_hash_table_lookup(threads->by_tid, GUINT_TO_POINTER(tid));
    if (!thread)
        g_hash_table_insert(threads->by_tid, GUINT_TO_POINTER(tid), thread = g_new0(Thread, 1));
    if (pg_threads_is_mark(name)) {
        add_part(threads, thread, tid, name);
    } else if (g_strcmp0(name, thread->name) != 0) {
        g_free(thread->name);
        thread->name = g_strdup(name);
        pg_write_thread(threads->writer, threads->space, tid, name);
    }
}

const char *pg_threads_name(const PgThreads *threads, uint32_t tid)
{
    const Thread *thread = g_hash_table_lookup(threads->by_tid, GUINT_TO_POINTER(tid));
    return thread ? thread->name : NULL;
}

void pg_threads_end(PgThreads *threads, uint32_t tid)
{
    if (pg_threads_name(threads, tid))
        pg_write_thread(threads->writer, threads->space, tid, NULL);
    g_hash_table_remove(threads->by_tid, GUINT_TO_POINTER(tid));
}
