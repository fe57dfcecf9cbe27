#include "agent/tool/code/data.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_hashtable.h>

#include "agent/tool/record.h"

typedef struct Uses {
    struct Uses *next; /* this and `page` make it a VgHashNode */
    UWord page;
    UChar read[PG_PAGE_BYTES / 8]; /* a byte's bit is set by a write as well as by a read */
    UChar written[PG_PAGE_BYTES / 8];
} Uses;

static VgHashTable *uses_by_page;

Bool pg_data_is_watched(Addr address)
{
    const NSegment *segment = VG_(am_find_nsegment)(address);
    if (!segment || segment->kind == SkFileC)
        return segment != NULL;
    const NSegment *below = VG_(am_find_nsegment)(segment->start - 1);
    return !segment->isCH && below && below->kind == SkFileC && below->hasW;
}

static Uses *uses_of(UWord page)
{
    if (!uses_by_page)
        uses_by_page = VG_(HT_construct)("pagein.data");
    Uses *uses = VG_(HT_lookup)(uses_by_page, page);
    if (!uses) {
        uses = VG_(calloc)("pagein.data", 1, sizeof *uses);
        uses->page = page;
        VG_(HT_add_node)(uses_by_page, uses);
    }
    return uses;
}

/* Sets a byte's bit, and says whether it was clear. */
static Bool claim(UChar *bits, UWord offset)
{
    UChar before = bits[offset / 8];
    bits[offset / 8] |= 1 << offset % 8;
    return before != bits[offset / 8];
}

void pg_data_use(Addr address, SizeT size_bytes, Bool writes)
{
    Uses *uses = uses_of(address >> PG_PAGE_BITS);
    SizeT new_bytes = 0;
    for (SizeT i = 0; i <= size_bytes; i++) {
        UWord offset = (address + i) % PG_PAGE_BYTES;
        Bool is_new = i < size_bytes && claim(uses->read, offset);
        if (i < size_bytes && writes)
            is_new = claim(uses->written, offset);
        if (!is_new && new_bytes > 0)
            pg_record((RingRecord){.type = RECORD_DATA_USE,
                                   .detail = writes,
                                   .address = address + i - new_bytes,
                                   .other = new_bytes},
                      NULL, 0);
        new_bytes = is_new ? new_bytes + 1 : 0;
    }
}

void pg_data_forget_page(UWord page)
{
    Uses *uses = uses_by_page ? VG_(HT_remove)(uses_by_page, page) : NULL;
    if (uses)
        VG_(free)(uses);
}
