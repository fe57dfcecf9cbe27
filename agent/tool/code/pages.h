/* Which pages have been seen: the truth, and the tables in which translated code looks it up. */
#pragma once

#include "agent/tool/code/stack.h"
#include "agent/tool/record.h"

/*
 * The tables are indexed by the low bits of a page's number. An access, or a group of them no
 * longer than a page, needs no report if `last byte - entry of its first byte`, as an unsigned
 * word, is below PG_WINDOW_BYTES: an entry is the end of the pages known to be seen, less that.
 */
#define PG_TABLE_ENTRIES ((UWord)1 << 20)
#define PG_WINDOW_BYTES (2 * PG_PAGE_BYTES)
extern UWord pg_read_table[PG_TABLE_ENTRIES];
extern UWord pg_write_table[PG_TABLE_ENTRIES];

/* If it is set, this is called whenever the running thread touches a fresh page. */
extern void (*pg_on_fresh_page)(void);

/* `unpinned` is called whenever a pinned page would have to be reported again. */
void pg_pages_init(void (*unpinned)(void));

/*
 * Reports an access that has happened, to every page of it that needs that. `pin` says that the
 * caller will not ask again about this access until it is told to.
 */
void pg_pages_access(Addr address, SizeT size_bytes, RingAccess access, const PgOrigin *origin,
                     Bool pin);

/* Pages from `first` to `last`, which are addresses, become fresh. Writes no record. */
void pg_pages_forget(Addr first, Addr last);
void pg_pages_copy(Addr from, Addr to, SizeT size_bytes);

/* Every page's next access is reported, as a retouch if it has been seen. */
void pg_pages_next_interval(void);
