#include "agent/tool/code/pages.h"

#include <pub_tool_oset.h>

#include "agent/tool/code/data.h"
#include "agent/tool/options.h"

#define CHUNK_PAGES 512

enum {
    SEEN = 1,
    WRITTEN = 2,
    CURRENT = 4, /* accessed in this interval; without intervals, the same as SEEN */
    PINNED = 8,
    WATCHED = 16, /* every access to the page matters, so the tables never vouch for it */
};

typedef struct {
    UWord first_page; /* the key in `chunks` */
    Bool listed;      /* whether the chunk is in `current_chunks` */
    UChar states[CHUNK_PAGES];
} Chunk;

void (*pg_on_fresh_page)(void);
UWord pg_read_table[PG_TABLE_ENTRIES];
UWord pg_write_table[PG_TABLE_ENTRIES];

static OSet *chunks;
static Chunk *recent_chunks[256]; /* indexed by the low bits of a chunk's number */
static XArray *current_chunks;    /* first pages of the chunks that have been accessed */
static void (*on_unpinned)(void);

/* An entry of 0 vouches for pages 0 and 1, so their own entries need another way to say no. */
static UWord empty_entry(UWord page)
{
    return page % PG_TABLE_ENTRIES < 2 ? PG_TABLE_ENTRIES / 2 * PG_PAGE_BYTES : 0;
}

void pg_pages_init(void (*unpinned)(void))
{
    on_unpinned = unpinned;
    chunks = VG_(OSetGen_Create)(0, NULL, VG_(malloc), "pagein.pages", VG_(free));
    current_chunks = VG_(newXA)(VG_(malloc), "pagein.pages", VG_(free), sizeof(UWord));
    for (UWord page = 0; page < 2; page++)
        pg_read_table[page] = pg_write_table[page] = empty_entry(page);
}

static Chunk **recent_chunk(UWord page)
{
    return &recent_chunks[page / CHUNK_PAGES % (sizeof recent_chunks / sizeof recent_chunks[0])];
}

static Chunk *find_chunk(UWord page)
{
    UWord first_page = page - page % CHUNK_PAGES;
    Chunk **recent = recent_chunk(page);
    if (!*recent || (*recent)->first_page != first_page)
        *recent = VG_(OSetGen_Lookup)(chunks, &first_page);
    return *recent;
}

static UChar state_of(UWord page)
{
    const Chunk *chunk = find_chunk(page);
    return chunk ? chunk->states[page % CHUNK_PAGES] : 0;
}

static UChar *state_to_change(UWord page)
{
    Chunk *chunk = find_chunk(page);
    if (!chunk) {
        chunk = VG_(OSetGen_AllocNode)(chunks, sizeof *chunk);
        *chunk = (Chunk){.first_page = page - page % CHUNK_PAGES};
        VG_(OSetGen_Insert)(chunks, chunk);
    }
    if (pg_settings.interval_instructions && !chunk->listed) {
        chunk->listed = True;
        VG_(addToXA)(current_chunks, &chunk->first_page);
    }
    return &chunk->states[page % CHUNK_PAGES];
}

static void set_entry(UWord *table, UWord page, UChar needed, UChar state, UChar next_state)
{
    UWord *entry = &table[page % PG_TABLE_ENTRIES];
    UWord end_page = page + 1 + ((next_state & (needed | WATCHED)) == needed);
    if ((state & (needed | WATCHED)) == needed)
        *entry = end_page * PG_PAGE_BYTES - PG_WINDOW_BYTES;
    /* The entry is read first, since even a needless write would make the table resident. */
    else if (*entry != empty_entry(page))
        *entry = empty_entry(page);
}

static void set_entries(UWord page, UChar state, UChar next_state)
{
    set_entry(pg_read_table, page, CURRENT, state, next_state);
    set_entry(pg_write_table, page, CURRENT | WRITTEN, state, next_state);
}

/* A page's state shows in its own entries, and in those of the page before it. */
static void publish(UWord page, UChar state)
{
    set_entries(page, state, state_of(page + 1));
    UChar previous_state = state_of(page - 1);
    if (previous_state & CURRENT)
        set_entries(page - 1, previous_state, state);
}

static void report(RingRecordType type, Addr address, RingAccess access, const PgOrigin *origin)
{
    ULong stack[RING_MAX_STACK_DEPTH];
    UInt depth = pg_settings.stack_depth && type != RECORD_RETOUCH ? pg_stack(origin, stack) : 0;

    if (type == RECORD_TOUCH && pg_on_fresh_page)
        pg_on_fresh_page();
    pg_record((RingRecord){.type = type, .detail = access, .address = address, .ip = origin->ip},
              stack, depth * sizeof stack[0]);
}

static void access_page(Addr address, Addr last, RingAccess access, const PgOrigin *origin,
                        Bool pin)
{
    Bool writes = access == RING_WRITE || access == RING_KERNEL_WRITE;
    UChar *state = state_to_change(address >> PG_PAGE_BITS);
    UChar before = *state;
    *state |= SEEN | CURRENT | (writes ? WRITTEN : 0) | (pin ? PINNED : 0);
    if (pg_settings.data && !(before & SEEN) && pg_data_is_watched(address))
        *state |= WATCHED;
    if (!(before & CURRENT))
        report(before & SEEN ? RECORD_RETOUCH : RECORD_TOUCH, address, access, origin);
    if (writes && (before & (SEEN | WRITTEN)) == SEEN)
        report(RECORD_DIRTY, address, access, origin);
    if (*state & WATCHED) {
        if (access != RING_EXEC)
            pg_data_use(address, VG_MIN(last, address | (PG_PAGE_BYTES - 1)) - address + 1, writes);
    } else if (!pin || (before | PINNED) != *state) {
        /* Even an unchanged page is published, since another page may have taken its entry. */
        publish(address >> PG_PAGE_BITS, *state);
    }
}

void pg_pages_access(Addr address, SizeT size_bytes, RingAccess access, const PgOrigin *origin,
                     Bool pin)
{
    Addr last = address + size_bytes - 1;
    const UWord *table =
        access == RING_WRITE || access == RING_KERNEL_WRITE ? pg_write_table : pg_read_table;
    if (!pin && size_bytes <= PG_PAGE_BYTES &&
        last - table[(address >> PG_PAGE_BITS) % PG_TABLE_ENTRIES] < PG_WINDOW_BYTES)
        return;
    access_page(address, last, access, origin, pin);
    for (UWord page = (address >> PG_PAGE_BITS) + 1; page <= last >> PG_PAGE_BITS; page++)
        access_page(page << PG_PAGE_BITS, last, access, origin, pin);
}

/* Returns the first chunk that holds any of the pages from `page` to `last_page`, or NULL. */
static Chunk *next_chunk(UWord page, UWord last_page)
{
    UWord first_page = page - page % CHUNK_PAGES;
    VG_(OSetGen_ResetIterAt)(chunks, &first_page);
    Chunk *chunk = VG_(OSetGen_Next)(chunks);
    return page <= last_page && chunk && chunk->first_page <= last_page ? chunk : NULL;
}

/*
 * Clears every bit but those of `kept` in the states of some pages of a chunk. Returns the union of
 * the states that those pages had before.
 */
static UChar withdraw(Chunk *chunk, UWord first_page, UWord last_page, UChar kept)
{
    UChar had = 0;
    for (UWord page = first_page; page <= last_page; page++) {
        UChar *state = &chunk->states[page % CHUNK_PAGES];
        had |= *state;
        if (*state & CURRENT)
            set_entries(page, 0, 0);
        if (*state & WATCHED & ~kept)
            pg_data_forget_page(page);
        *state &= kept;
    }
    return had;
}

void pg_pages_forget(Addr first, Addr last)
{
    UWord page = first >> PG_PAGE_BITS;
    UWord last_page = last >> PG_PAGE_BITS;
    UChar had = 0;
    for (Chunk *chunk; (chunk = next_chunk(page, last_page));) {
        UWord from = VG_MAX(page, chunk->first_page);
        UWord to = VG_MIN(last_page, chunk->first_page + CHUNK_PAGES - 1);
        had |= withdraw(chunk, from, to, 0);
        page = to + 1;
        if (page - from == CHUNK_PAGES) {
            *recent_chunk(from) = NULL;
            VG_(OSetGen_FreeNode)(chunks, VG_(OSetGen_Remove)(chunks, &from));
        }
    }
    if (had & CURRENT)
        publish(first >> PG_PAGE_BITS, 0);
    if (had & PINNED)
        on_unpinned();
}

void pg_pages_copy(Addr from, Addr to, SizeT size_bytes)
{
    pg_pages_forget(to, to + size_bytes - 1);
    UWord page = from >> PG_PAGE_BITS;
    UWord last_page = (from + size_bytes - 1) >> PG_PAGE_BITS;
    UWord shift = (to >> PG_PAGE_BITS) - page;
    for (const Chunk *chunk; (chunk = next_chunk(page, last_page));) {
        UWord end_page = VG_MIN(last_page + 1, chunk->first_page + CHUNK_PAGES);
        for (page = VG_MAX(page, chunk->first_page); page < end_page; page++) {
            UChar state = chunk->states[page % CHUNK_PAGES] & ~PINNED;
            if (state)
                *state_to_change(page + shift) = state;
        }
    }
}

void pg_pages_next_interval(void)
{
    for (Word i = 0; i < VG_(sizeXA)(current_chunks); i++) {
        UWord first_page = *(UWord *)VG_(indexXA)(current_chunks, i);
        Chunk *chunk = find_chunk(first_page);
        if (chunk && chunk->listed) {
            withdraw(chunk, first_page, first_page + CHUNK_PAGES - 1, SEEN | WRITTEN | WATCHED);
            chunk->listed = False;
        }
    }
    VG_(dropTailXA)(current_chunks, VG_(sizeXA)(current_chunks));
    on_unpinned();
}
