#include "sender_generated.h"

#include <string.h>

#include "stream/bytes.h"
#include "symbols/perf_map.h"

/* A file's time comes from a coarser clock. */
#define FILE_TIME_SLACK_NS 1000000000

struct Generated {
    Run *run;
    uint32_t space;
    char *path;
    uint64_t start_wall_ns;
    PgPerfMap *map;
    uint64_t read_time_ns;
    PgFile *file; /* with the names that have been announced; the namer owns it */
};

Generated *generated_new(Run *run, uint32_t space, uint32_t pid)
{
    Generated *generated = g_new0(Generated, 1);
    generated->run = run;
    generated->space = space;
    generated->path = g_strdup_printf("/tmp/perf-%u.map", pid);
    generated->start_wall_ns = g_get_real_time() * 1000 - (pg_clock_now_ns() - run->time_ns);
    return generated;
}

void generated_free(Generated *generated)
{
    g_clear_pointer(&generated->map, pg_perf_map_free);
    g_free(generated->path);
    g_free(generated);
}

/* A runtime names code before it runs it, so one reading serves all the records from before it. */
static const PgSymbol *find(Generated *generated, uint64_t address, uint64_t time_ns)
{
    if (generated->read_time_ns <= time_ns) {
        generated->read_time_ns = pg_clock_now_ns();
        if (!generated->map)
            generated->map =
                pg_perf_map_open(generated->path, generated->start_wall_ns - FILE_TIME_SLACK_NS);
        if (generated->map)
            pg_perf_map_update(generated->map);
    }
    return generated->map ? pg_perf_map_find(generated->map, address) : NULL;
}

static gboolean is_same(const PgSymbol *a, const PgSymbol *b)
{
    return a->address == b->address && a->size_bytes == b->size_bytes &&
           strcmp(a->name, b->name) == 0;
}

void generated_mention(Generated *generated, PgMapping *mapping, uint64_t address, uint64_t time_ns)
{
    if (!pg_mapping_may_be_generated(mapping) || generated->run->header.names_omitted)
        return;
    const PgSymbol *symbol = find(generated, address, time_ns);
    if (!generated->file)
        mapping->image = NULL; /* a forked child does not have its parent's names */
    if (!symbol || !*symbol->name)
        return;
    PgFile *file = generated->file;
    const PgSymbol *known =
        file ? pg_symbols_find_overlap(file->symbols[PG_SYMBOL_FUNCTION], symbol) : NULL;
    if (known && is_same(known, symbol) && mapping->image == file)
        return;

    /* A file's symbols never change, so code that takes the place of other code begins a new one.
     */
    if (!file || (known && !is_same(known, symbol)))
        file = generated->file = pg_namer_new_file(generated->run->namer, generated->path);
    pg_file_add_symbol(file, PG_SYMBOL_FUNCTION, symbol);
    mapping->image = file;
    mapping->bias = 0;

    Pagein__Symbol note = PAGEIN__SYMBOL__INIT;
    note.file = file->id;
    note.address = symbol->address;
    note.size_bytes = symbol->size_bytes;
    note.name = pg_bytes_of(symbol->name);
    note.generated_at = address;
    run_add_note(generated->run, generated->space, PG_NOTE_OF(SYMBOL, symbol, &note));
}
