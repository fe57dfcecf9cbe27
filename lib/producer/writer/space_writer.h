/* Changes the mappings that a recorder keeps of one address space, and notes each change. */
#pragma once

#include "lib/producer/writer/note_writer.h"
#include "lib/symbols/address_space.h"
#include "lib/symbols/loose_code.h"

typedef struct {
    const PgNoteWriter *notes;
    uint32_t space;
    PgAddressSpace *mappings; /* It may be NULL for a writer that only ever maps. */
} PgSpaceWriter;

/* Adds a mapping and notes it. With `keeps_pages`, it describes memory that was there already. */
void pg_space_map(PgSpaceWriter space, const PgMapping *mapping, gboolean keeps_pages);
void pg_space_unmap(PgSpaceWriter space, uint64_t start, uint64_t size_bytes);
void pg_space_protect(PgSpaceWriter space, uint64_t start, uint64_t size_bytes,
                      uint32_t protection);
void pg_space_remap(PgSpaceWriter space, uint64_t start, uint64_t size_bytes, uint64_t new_start);

/* Notes that pages are gone, while their addresses stay mapped. */
void pg_space_forget(PgSpaceWriter space, uint64_t start, uint64_t size_bytes);

/* Notes every mapping of the space, for a child whose mappings readers must learn afresh. */
void pg_space_restate(PgSpaceWriter space);

/*
 * Calls pg_loose_code_place() for the code that ran at `address` at `time_ns`. If that gives the
 * mapping a new image, this notes the image.
 */
void pg_space_place_code(PgSpaceWriter space, PgLooseCode *code, uint64_t address,
                         uint64_t time_ns);
