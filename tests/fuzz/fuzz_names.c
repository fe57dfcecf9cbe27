/* The input is read as a perf map, and its lines as the names and marks of two threads. */
#include <unistd.h>

#include "lib/producer/writer/threads.h"
#include "lib/symbols/perf_map.h"
#include "tests/fuzz/fuzz.h"

#define NAME_BYTES 15
#define MARK_BYTES 1024

static void check_note(void *data G_GNUC_UNUSED, const PgItem *item)
{
    const Pagein__Note *note = item->note;
    if (note->body_case == PG_NOTE(MARK))
        g_assert(note->mark->name.len < MARK_BYTES + NAME_BYTES);
    else
        g_assert(!note->thread->name.len || !pg_threads_is_mark((char *)note->thread->name.data));
}

static void rename_threads(const char *text)
{
    uint64_t time_ns = 0;
    PgNoteWriter writer = {.add = check_note, .time_ns = &time_ns};
    PgThreads *threads = pg_threads_new(&writer, 1);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        g_autofree char *name = g_strndup(*line, NAME_BYTES);
        uint32_t tid = 1 + strlen(*line) / (NAME_BYTES + 1) % 2;
        if (*name == '!')
            pg_threads_end(threads, tid);
        else
            pg_threads_rename(threads, tid, name);
    }
    pg_threads_free(threads);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autofree char *text = g_strndup((const char *)data, size_bytes);
    rename_threads(text ?: "");

    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
    g_assert(g_file_set_contents_full(path, (const char *)data, (gssize)size_bytes,
                                      G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    PgPerfMap *map = pg_perf_map_open(&(PgPerfMapSource){.pid = getpid()});
    unlink(path);
    pg_perf_map_update(map);
    for (uint64_t address = 1; address; address <<= 1) {
        const PgSymbol *symbol = pg_perf_map_find(map, address);
        g_assert(!symbol || address - symbol->address < symbol->size_bytes);
    }
    pg_perf_map_free(map);
    return 0;
}
