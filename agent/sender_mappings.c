#include "sender_mappings.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stream/bytes.h"
#include "symbols/areas.h"

static void announce(Process *process, const PgMapping *mapping)
{
    Pagein__Mapping note = PAGEIN__MAPPING__INIT;
    note.start = mapping->start;
    note.size_bytes = mapping->size_bytes;
    note.kind = (Pagein__MappingKind)mapping->kind;
    note.protection = mapping->protection;
    note.file = mapping->file ? mapping->file->id : 0;
    note.offset = mapping->offset;
    note.shared = mapping->shared;
    note.valgrind = mapping->valgrind;
    note.extends = mapping->extends;
    note.name = pg_bytes_of(mapping->name);
    run_add_note(process->run, process->space, PG_NOTE_OF(MAP, map, &note));
}

void mappings_announce_inherited(Process *process)
{
    for (const PgRegion *region = pg_address_space_next(process->mappings, 0); region;
         region = pg_address_space_next(process->mappings, region->end)) {
        const PgMapping *mapping = region->mapping;
        announce(process, mapping);
        if (!mapping->image || mapping->image == mapping->file || !(region->protection & PROT_EXEC))
            continue;
        Pagein__Symbol note = pg_note_placement(mapping->image->id, region->start, mapping->bias);
        run_add_note(process->run, process->space, PG_NOTE_OF(SYMBOL, symbol, &note));
    }
}

static gboolean leads_to(const char *path, const RingMapping *mapping)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == mapping->device &&
           status.st_ino == mapping->inode;
}

static const PgFile *file_of(Process *process, const RingMapping *mapping, const char *path)
{
    int fd = mapping->has_descriptor ? link_take_descriptor(process->link) : -1;
    g_autofree char *by_descriptor = g_strdup_printf("/proc/self/fd/%d", fd);
    const char *opener = fd >= 0 ? by_descriptor : leads_to(path, mapping) ? path : NULL;
    const PgFile *file = pg_namer_file(process->run->namer, *path ? path : "[unknown file]",
                                       mapping->device, mapping->inode, opener);
    if (fd >= 0)
        close(fd);
    return file;
}

static void map(Process *process, const RingRecord *record, const char *payload)
{
    G_STATIC_ASSERT((int)RING_STACK == PG_MAPPING_STACK &&
                    (int)RING_SYSTEM_V == PG_MAPPING_SPECIAL);
    RingMapping details;
    memcpy(&details, payload, sizeof details);
    if (record->payload_bytes < sizeof details || details.kind > RING_SYSTEM_V)
        return;
    PgMapping mapping = {
        .start = record->address,
        .size_bytes = record->other,
        .offset = details.offset,
        .kind = details.kind,
        .protection = record->detail,
        .shared = details.shared,
        .valgrind = details.valgrind,
        .extends = details.extends,
        .name = details.kind == RING_SYSTEM_V ? "[shm]" : NULL,
    };
    if (details.kind == RING_FILE) {
        mapping.file = file_of(process, &details, payload + sizeof details);
        pg_area_take_memory_path(&mapping, mapping.file->path);
    }
    pg_address_space_map(process->mappings, &mapping);
    announce(process, &mapping);
}

static void release(Process *process, const RingRecord *record)
{
    Pagein__Range range = PAGEIN__RANGE__INIT;
    range.start = record->address;
    range.size_bytes = record->other;
    if (record->type == RECORD_UNMAP)
        pg_address_space_unmap(process->mappings, range.start, range.size_bytes);
    run_add_note(process->run, process->space,
                 record->type == RECORD_UNMAP ? PG_NOTE_OF(UNMAP, unmap, &range)
                                              : PG_NOTE_OF(FORGET, forget, &range));
}

static void protect(Process *process, const RingRecord *record)
{
    Pagein__Protect note = PAGEIN__PROTECT__INIT;
    note.start = record->address;
    note.size_bytes = record->other;
    note.protection = record->detail;
    pg_address_space_protect(process->mappings, note.start, note.size_bytes, note.protection);
    run_add_note(process->run, process->space, PG_NOTE_OF(PROTECT, protect, &note));
}

static void remap(Process *process, const RingRecord *record)
{
    Pagein__Remap note = PAGEIN__REMAP__INIT;
    note.start = record->address;
    note.size_bytes = record->other;
    note.new_start = record->new_address;
    pg_address_space_copy(process->mappings, note.new_start, process->mappings, note.start,
                          note.size_bytes);
    run_add_note(process->run, process->space, PG_NOTE_OF(REMAP, remap, &note));
}

void mappings_take_record(Process *process, const RingRecord *record, const char *payload)
{
    if (record->type == RECORD_MAP)
        map(process, record, payload);
    else if (record->type == RECORD_UNMAP || record->type == RECORD_FORGET)
        release(process, record);
    else if (record->type == RECORD_PROTECT)
        protect(process, record);
    else if (record->type == RECORD_REMAP)
        remap(process, record);
}
