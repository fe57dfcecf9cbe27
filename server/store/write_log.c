/* sqlite.org/fileformat2.html describes the layouts that are read here. */
#include "server/store/write_log.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define STORE_HEAD_BYTES 100
#define STORE_WRITE_VERSION_AT 18
#define STORE_COOKIE_AT 40
#define WRITE_VERSION_OF_LOG 2

#define LOG_HEAD_BYTES 32
#define LOG_PAGE_SIZE_AT 8
#define LOG_SALT_AT 16
#define FRAME_HEAD_BYTES 24
#define FRAME_SALT_AT 8
#define SALT_BYTES 8

/* SQLite counts changes of the schema in a cookie's low bits. A new store or copy has only those.
 */
#define GENERATION_SHIFT 8
#define LAST_GENERATION ((1u << 22) - 1)

/* A store's first generation is random, so that no two stores agree. This bit marks it. */
#define IS_FIRST (1u << 30)

/* `.backup` gives a new copy this cookie, which is too low for a store that made its own tables. */
#define COOKIE_OF_COPY 1

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static uint32_t generation_of(uint32_t cookie)
{
    return cookie >> GENERATION_SHIFT & LAST_GENERATION;
}

uint32_t write_log_next_cookie(uint32_t cookie)
{
    uint32_t generation = generation_of(cookie);
    if (!generation)
        return IS_FIRST | (uint32_t)g_random_int_range(1, LAST_GENERATION) << GENERATION_SHIFT;
    return (generation % LAST_GENERATION + 1) << GENERATION_SHIFT;
}

static gboolean follows(uint32_t cookie, uint32_t earlier)
{
    if (!generation_of(earlier))
        return (cookie & IS_FIRST) != 0;
    return generation_of(cookie) == generation_of(write_log_next_cookie(earlier));
}

/* Before a store has generations, only a fresh copy can be told from it. */
static gboolean is_same_generation(uint32_t cookie, uint32_t stored)
{
    return generation_of(cookie) == generation_of(stored) &&
           (stored != COOKIE_OF_COPY || cookie == stored);
}

static uint32_t number_at(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return GUINT32_FROM_BE(number);
}

/* Frames with another salt are left over from before the log last started afresh. */
static gboolean contradicts(FILE *log, const uint8_t store_head[STORE_HEAD_BYTES])
{
    uint8_t head[LOG_HEAD_BYTES];
    uint8_t frame[FRAME_HEAD_BYTES + STORE_HEAD_BYTES];
    if (!fread(head, sizeof head, 1, log))
        return FALSE;
    off_t frame_bytes = FRAME_HEAD_BYTES + (off_t)number_at(head + LOG_PAGE_SIZE_AT);
    uint32_t stored = number_at(store_head + STORE_COOKIE_AT);
    gboolean has_first_page = FALSE;
    for (off_t offset = sizeof head;
         fseeko(log, offset, SEEK_SET) == 0 && fread(frame, sizeof frame, 1, log) &&
         memcmp(frame + FRAME_SALT_AT, head + LOG_SALT_AT, SALT_BYTES) == 0;
         offset += frame_bytes) {
        /* VACUUM INTO makes a copy that uses no log at all. */
        if (store_head[STORE_WRITE_VERSION_AT] != WRITE_VERSION_OF_LOG)
            return TRUE;
        if (number_at(frame) != 1)
            continue;
        uint32_t cookie = number_at(frame + FRAME_HEAD_BYTES + STORE_COOKIE_AT);
        if (is_same_generation(cookie, stored) || (!has_first_page && follows(cookie, stored)))
            return FALSE;
        has_first_page = TRUE;
    }
    return has_first_page;
}

gboolean write_log_is_foreign(const char *path)
{
    g_autofree char *log_path = g_strconcat(path, "-wal", NULL);
    g_autoptr(FILE) log = fopen(log_path, "re");
    g_autoptr(FILE) store = fopen(path, "re");
    uint8_t store_head[STORE_HEAD_BYTES];
    return log && store && fread(store_head, sizeof store_head, 1, store) &&
           contradicts(log, store_head);
}

gboolean write_log_exists(const char *path)
{
    g_autofree char *log_path = g_strconcat(path, "-wal", NULL);
    struct stat status;
    return stat(log_path, &status) == 0 && status.st_size > 0;
}
