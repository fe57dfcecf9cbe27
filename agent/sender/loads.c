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
        const PgRegion *region = pg_address_space_find(process->mappings, unwind->frame.ip);
        const PgFile *image = region ? region->mapping->image : NULL;
        if (!image)
            return NULL;
        loader = loader ?: image;
        if (image != loader && !is_c_library(image))
            return region->mapping;
        PgBinary *binary = pg_namer_binary(process->run->namer, image);
        uint64_t bias = region->mapping->bias;
        if (!binary ||
            !pg_unwind_step(
                unwind, pg_unwind_find_rule(binary, unwind->frame.ip - bias, unwind->word_bytes),
                binary, bias))
            return NULL;
    }
}

void loads_take_record(Process *process, const RingRecord *record, const uint8_t *stack)
{
    PgUnwindFrame frame = {.ip = record->ip, .sp = record->other};
    if (!process->run->producer || record->payload_bytes < sizeof frame.fp)
        return;
    memcpy(&frame.fp, stack, sizeof frame.fp);
    PgStackCopy copy = {frame.sp, stack + sizeof frame.fp, record->payload_bytes - sizeof frame.fp,
                        process->word_bits == 32 ? 4 : 8};
    PgUnwind unwind = {frame, .word_bytes = copy.word_bytes, .read = pg_unwind_read_copy,
                       .memory = &copy};
    const PgMapping *code = find_caller(process, &unwind);
    if (!code)
        return;
    pg_namer_mention(process->run->namer, code, PG_SYMBOL_FUNCTION, unwind.frame.ip);
    Pagein__Load note = PAGEIN__LOAD__INIT;
    note.address = record->address;
    note.caller = unwind.frame.ip;
    pg_write_note(&process->run->notes, process->space, PG_NOTE_OF(LOAD, load, &note));
}
