#include "agent/sender/loads.h"

#include <string.h>

#include "lib/symbols/unwind.h"

/* Returns whether the file is libc or libdl. One of them holds dlopen(), which calls the loader. */
static gboolean is_c_library(const PgFile *file)
{
    const char *slash = strrchr(file->path, '/');
    const char *name = slash ? slash + 1 : file->path;
    return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-2.") ||
           g_str_has_prefix(name, "libdl.so") || g_str_has_prefix(name, "libdl-2.");
}

/*
 * Unwinds to the first frame outside the loader and the C library, and returns the mapping of that
 * frame's code. Returns NULL if no such frame is found.
 */
static const PgMapping *find_caller(const Process *process, PgUnwind *unwind)
{
    const PgFile *loader = NULL;
    for (;;) {
        const PgRegion *region = pg_address_space_find(process->mappings, unwind->ip);
        const PgFile *image = region ? region->mapping->image : NULL;
        if (!image)
            return NULL;
        loader = loader ?: image;
        if (image != loader && !is_c_library(image))
            return region->mapping;
        PgBinary *binary = pg_namer_binary(process->run->namer, image);
        if (!binary || !pg_unwind_step(unwind, binary, region->mapping->bias))
            return NULL;
    }
}

void loads_take_record(Process *process, const RingRecord *record, const uint8_t *stack)
{
    PgUnwind unwind = {.ip = record->ip,
                       .sp = record->other,
                       .word_bytes = process->word_bits == 32 ? 4 : 8,
                       .stack_start = record->other};
    if (!process->run->producer || record->payload_bytes < sizeof unwind.fp)
        return;
    memcpy(&unwind.fp, stack, sizeof unwind.fp);
    unwind.stack = stack + sizeof unwind.fp;
    unwind.stack_bytes = record->payload_bytes - sizeof unwind.fp;
    const PgMapping *code = find_caller(process, &unwind);
    if (!code)
        return;
    pg_namer_mention(process->run->namer, code, PG_SYMBOL_FUNCTION, unwind.ip);
    Pagein__Load note = PAGEIN__LOAD__INIT;
    note.address = record->address;
    note.caller = unwind.ip;
    pg_write_note(&process->run->notes, process->space, PG_NOTE_OF(LOAD, load, &note));
}
