#include "agent/sender/mappings.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/producer/writer/areas.h"

static gboolean leads_to(const char *path, const RingMapping *mapping)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == mapping->device &&
           status.st_ino == mapping->inode;
}

static const PgFile *file_of(Process *process, const RingMapping *mapping, const char *path)
{
    int fd = mapping->has_descriptor ? channel_take_descriptor(process->channel) : -1;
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
    pg_space_map(process_space(process), &mapping, FALSE);
}

void mappings_take_record(Process *process, const RingRecord *record, const char *payload)
{
    if (record->type == RECORD_MAP)
        map(process, record, payload);
    else if (record->type == RECORD_UNMAP)
        pg_space_unmap(process_space(process), record->address, record->other);
    else if (record->type == RECORD_FORGET)
        pg_space_forget(process_space(process), record->address, record->other);
    else if (record->type == RECORD_PROTECT)
        pg_space_protect(process_space(process), record->address, record->other, record->detail);
    else if (record->type == RECORD_REMAP)
        pg_space_remap(process_space(process), record->address, record->other, record->new_address);
}
