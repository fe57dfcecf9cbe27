#include "lib/producer/writer/space_writer.h"

#define RANGE(start, size_bytes)                                                                   \
    (&(Pagein__Range){PROTOBUF_C_MESSAGE_INIT(&pagein__range__descriptor), start, size_bytes})

static void write_mapping(PgSpaceWriter space, const PgMapping *mapping, gboolean keeps_pages)
{
    Pagein__Mapping note = pg_mapping_message(space.notes, mapping);
    note.keeps_pages = keeps_pages;
    pg_write_note(space.notes, space.space, PG_NOTE_OF(MAP, map, &note));
}

/* Notes that the mapping at `address` takes its names from its image from now on. */
static void write_image(PgSpaceWriter space, const PgMapping *mapping, uint64_t address)
{
    Pagein__Symbol note = PAGEIN__SYMBOL__INIT;
    note.file = pg_note_writer_file_id(space.notes, mapping->image);
    note.generated_at = address;
    note.bias = mapping->bias;
    pg_write_note(space.notes, space.space, PG_NOTE_OF(SYMBOL, symbol, &note));
}

void pg_space_map(PgSpaceWriter space, const PgMapping *mapping, gboolean keeps_pages)
{
    write_mapping(space, mapping, keeps_pages);
    if (space.mappings)
        pg_address_space_map(space.mappings, mapping);
}

void pg_space_unmap(PgSpaceWriter space, uint64_t start, uint64_t size_bytes)
{
    pg_write_note(space.notes, space.space, PG_NOTE_OF(UNMAP, unmap, RANGE(start, size_bytes)));
    pg_address_space_unmap(space.mappings, start, size_bytes);
}

void pg_space_protect(PgSpaceWriter space, uint64_t start, uint64_t size_bytes, uint32_t protection)
{
    Pagein__Protect note = {PROTOBUF_C_MESSAGE_INIT(&pagein__protect__descriptor), start,
                            size_bytes, protection};
    pg_write_note(space.notes, space.space, PG_NOTE_OF(PROTECT, protect, &note));
    pg_address_space_protect(space.mappings, start, size_bytes, protection);
}

void pg_space_remap(PgSpaceWriter space, uint64_t start, uint64_t size_bytes, uint64_t new_start)
{
    Pagein__Remap note = {PROTOBUF_C_MESSAGE_INIT(&pagein__remap__descriptor), start, size_bytes,
                          new_start};
    pg_write_note(space.notes, space.space, PG_NOTE_OF(REMAP, remap, &note));
    pg_address_space_copy(space.mappings, new_start, space.mappings, start, size_bytes);
}

void pg_space_forget(PgSpaceWriter space, uint64_t start, uint64_t size_bytes)
{
    pg_write_note(space.notes, space.space, PG_NOTE_OF(FORGET, forget, RANGE(start, size_bytes)));
}

void pg_space_restate(PgSpaceWriter space)
{
    for (const PgRegion *region = pg_address_space_next(space.mappings, 0); region;
         region = pg_address_space_next(space.mappings, region->end)) {
        const PgMapping *mapping = region->mapping;
        write_mapping(space, mapping, FALSE);
        if (mapping->image && mapping->image != mapping->file && region->protection & PROT_EXEC)
            write_image(space, mapping, region->start);
    }
}

void pg_space_place_code(PgSpaceWriter space, PgLooseCode *code, uint64_t address, uint64_t time_ns)
{
    const PgMapping *placed = pg_loose_code_place(code, space.mappings, address, time_ns);
    if (placed)
        write_image(space, placed, address);
}
