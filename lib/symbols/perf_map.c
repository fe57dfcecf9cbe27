#include "lib/symbols/perf_map.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINE_BYTES 4096 /* The name in a longer line is cut. */

/* A file's time comes from a coarser clock. */
#define FILE_TIME_SLACK_NS 1000000000

struct PgPerfMap {
    int fd;
    GString *line; /* This is as much of the current line as has been read. */
    PgFile *entries;
};

PgPerfMap *pg_perf_map_open(const PgPerfMapSource *source)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", source->pid);
    g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", source->root_pid, path);
    int fd = source->root_pid ? open(rooted, flags) : -1;
    /* A pid of another namespace means nothing in our /tmp. */
    if (fd < 0 && (!source->root_pid || source->root_pid == source->pid))
        fd = open(path, flags);
    if (fd < 0)
        return NULL;
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_uid && status.st_uid != geteuid() && status.st_uid != source->owner) ||
        pg_timespec_ns(status.st_mtim) + FILE_TIME_SLACK_NS < source->since_wall_ns) {
        close(fd);
        return NULL;
    }
    PgPerfMap *map = g_new0(PgPerfMap, 1);
    *map = (PgPerfMap){fd, g_string_new(NULL), pg_file_new(0, path)};
    return map;
}

void pg_perf_map_free(PgPerfMap *map)
{
    close(map->fd);
    g_string_free(map->line, TRUE);
    pg_file_free(map->entries);
    g_free(map);
}

char *pg_perf_map_path(const PgPerfMap *map)
{
    return map->entries->path;
}

static gboolean take_number(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t");
    *number = g_ascii_strtoull(start, text, 16);
    return g_ascii_isxdigit(*start) && g_ascii_isspace(**text);
}

static void add_line(PgPerfMap *map, char *text)
{
    PgSymbol symbol;
    if (!take_number(&text, &symbol.address) || !take_number(&text, &symbol.size_bytes) ||
        symbol.address + symbol.size_bytes <= symbol.address)
        return;
    symbol.name = g_strstrip(text);
    GTree *symbols = map->entries->symbols[PG_SYMBOL_FUNCTION];
    for (const PgSymbol *old; (old = pg_symbols_find_overlap(symbols, &symbol));)
        g_tree_remove(symbols, old);
    pg_file_add_symbol(map->entries, PG_SYMBOL_FUNCTION, &symbol);
}

void pg_perf_map_update(PgPerfMap *map)
{
    char buffer[1 << 14];
    for (ssize_t count; (count = read(map->fd, buffer, sizeof buffer)) > 0;) {
        for (ssize_t i = 0; i < count; i++) {
            if (buffer[i] == '\n') {
                add_line(map, map->line->str);
                g_string_truncate(map->line, 0);
            } else if (map->line->len < MAX_LINE_BYTES) {
                g_string_append_c(map->line, buffer[i]);
            }
        }
    }
}

const PgSymbol *pg_perf_map_find(const PgPerfMap *map, uint64_t address)
{
    return pg_file_find_symbol(map->entries, PG_SYMBOL_FUNCTION, address);
}
