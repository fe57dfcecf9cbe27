/*
 * Answers questions from standard input with lib/symbols, as a recorder would. Numbers are in hex.
 *
 *   map START END PROTECTION OFFSET PATH    PATH is "-" for anonymous memory
 *   name ADDRESS                            prints its function, variable, section and line
 *   demangle NAME
 *   truncate PATH
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/symbols/demangle.h"
#include "lib/symbols/namer.h"

static void ignore_file(const PgFile *file G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
}

static void ignore_symbol(const PgFile *file G_GNUC_UNUSED, PgSymbolKind kind G_GNUC_UNUSED,
                          const PgSymbol *symbol G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
}

static uint64_t hex(const char *word)
{
    return g_ascii_strtoull(word, NULL, 16);
}

static void map(PgNamer *namer, PgAddressSpace *space, char **words)
{
    const char *path = words[4];
    PgMapping mapping = {
        .start = hex(words[0]),
        .size_bytes = hex(words[1]) - hex(words[0]),
        .protection = (strchr(words[2], 'r') ? PROT_READ : 0) |
                      (strchr(words[2], 'w') ? PROT_WRITE : 0) |
                      (strchr(words[2], 'x') ? PROT_EXEC : 0),
        .offset = hex(words[3]),
        .kind = *path == '/' ? PG_MAPPING_FILE : PG_MAPPING_ANON,
        .file = *path == '/' ? pg_namer_file(namer, path, 0, 0, path) : NULL,
    };
    pg_address_space_map(space, &mapping);
}

static void name(PgNamer *namer, const PgAddressSpace *space, uint64_t address)
{
    const PgRegion *region = pg_address_space_find(space, address);
    const PgMapping *mapping = region ? region->mapping : NULL;
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++) {
        pg_namer_mention(namer, mapping, kind, address);
        const PgSymbol *symbol = pg_mapping_find_symbol(mapping, kind, address);
        printf("%s ", symbol ? symbol->name : "-");
    }
    int line = 0;
    const char *source = NULL;
    if (mapping && mapping->image)
        source = pg_binary_find_line(pg_namer_binary(namer, mapping->image),
                                     address - mapping->bias, &line);
    printf("%s:%d\n", source ? source : "-", line);
}

int main(void)
{
    g_autoptr(PgNamer) namer = pg_namer_new(&(PgNamerSink){ignore_file, ignore_symbol, NULL}, TRUE);
    g_autoptr(PgAddressSpace) space = pg_address_space_new(FALSE);
    g_autofree char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 6);
        if (g_str_equal(words[0], "map")) {
            map(namer, space, words + 1);
        } else if (g_str_equal(words[0], "name")) {
            name(namer, space, hex(words[1]));
        } else if (g_str_equal(words[0], "demangle")) {
            g_autofree char *readable = pg_demangle(words[1]);
            puts(readable);
        } else if (!g_str_equal(words[0], "truncate") || truncate(words[1], 0) != 0) {
            return 1;
        }
    }
    return 0;
}
