/*
 * name_frames BINARY reads linked addresses in hex, and prints a line for each. The line has the
 * function's symbol, and then the function, source and line of each frame, all between tabs.
 */
#include <stdio.h>

#include "lib/symbols/search.h"
#include "lib/symbols/stack_frame.h"

int main(int argc, char **argv)
{
    g_autoptr(PgBinary) binary = argc == 2 ? pg_binary_open(argv[1]) : NULL;
    if (!binary)
        return 1;
    g_autoptr(GPtrArray) refusals = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(PgBinary) debug_file =
        pg_binary_has_dwarf(binary)
            ? NULL
            : pg_search_debug_file(&(PgFile){.path = argv[1]}, binary, refusals);
    g_autofree char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        uint64_t address = g_ascii_strtoull(line, NULL, 16);
        const PgSymbol *symbol = pg_binary_find_symbol(binary, PG_SYMBOL_FUNCTION, address);
        printf("%s", symbol ? symbol->name : "");
        g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(PgStackFrame));
        pg_binary_find_frames(debug_file ?: binary, address, frames);
        for (guint i = 0; i < frames->len; i++) {
            const PgStackFrame *frame = &g_array_index(frames, PgStackFrame, i);
            printf("\t%s\t%s\t%d", frame->function ?: "", frame->source ?: "", frame->line);
        }
        putchar('\n');
    }
    return 0;
}
