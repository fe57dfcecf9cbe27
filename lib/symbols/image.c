#include "lib/symbols/image.h"

#define SMALLEST_PAGE_BYTES UINT64_C(4096)

static uint64_t page_floor(uint64_t value)
{
    return value & ~(SMALLEST_PAGE_BYTES - 1);
}

static gboolean holds_offset(const Elf64_Phdr *segment, uint64_t offset)
{
    return offset >= page_floor(segment->p_offset) &&
           offset < segment->p_offset + segment->p_filesz;
}

static uint64_t bias_by(const Elf64_Phdr *segment, const PgMapping *mapping)
{
    return mapping->start - (segment->p_vaddr - segment->p_offset + mapping->offset);
}

static gboolean is_bss_of(const Elf64_Phdr *segment, uint64_t address)
{
    return segment->p_memsz > segment->p_filesz && address >= page_floor(segment->p_vaddr) &&
           address < segment->p_vaddr + segment->p_memsz;
}

static gboolean joins(PgMapping *mapping, const PgMapping *neighbour)
{
    if (!neighbour || !neighbour->image)
        return FALSE;
    const GArray *segments = neighbour->image->segments;
    for (guint i = 0; i < segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        gboolean fits = mapping->file ? mapping->file == neighbour->image &&
                                            holds_offset(segment, mapping->offset) &&
                                            bias_by(segment, mapping) == neighbour->bias
                                      : is_bss_of(segment, mapping->start - neighbour->bias);
        if (fits) {
            mapping->image = neighbour->image;
            mapping->bias = neighbour->bias;
            return TRUE;
        }
    }
    return FALSE;
}

static int likeness(const Elf64_Phdr *segment, const PgMapping *mapping)
{
    gboolean same_exec = !(segment->p_flags & PF_X) == !(mapping->protection & PROT_EXEC);
    gboolean same_write = !(segment->p_flags & PF_W) == !(mapping->protection & PROT_WRITE);
    return 1 + 4 * (page_floor(segment->p_offset) == mapping->offset) + 2 * same_exec + same_write;
}

void pg_image_place(PgMapping *mapping, const PgMapping *under, const PgMapping *below)
{
    mapping->image = NULL;
    mapping->bias = 0;
    if (joins(mapping, under) || joins(mapping, below) || !mapping->file)
        return;

    int best = 0;
    for (guint i = 0; i < mapping->file->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(mapping->file->segments, Elf64_Phdr, i);
        if (holds_offset(segment, mapping->offset) && likeness(segment, mapping) > best) {
            best = likeness(segment, mapping);
            mapping->image = mapping->file;
            mapping->bias = bias_by(segment, mapping);
        }
    }
}
