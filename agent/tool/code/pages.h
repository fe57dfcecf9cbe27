/*
 * Keeps the state of every page, and the tables in which translated code looks up whether a page
 * has been seen.
 */
#pragma once

#include "agent/tool/code/stack.h"
#include "agent/tool/record.h"

/*
 * The tables are indexed by the low bits of a page's number. An entry holds the end of the pages
 * that are known to be seen from that page on, minus PG_WINDOW_BYTES.
 *
 * To check an access, subtract the entry of its first byte from the address of its last byte. If
 * the result, as an unsigned word, is below PG_WINDOW_BYTES, the access needs no report. A group of
 * accesses that is no longer than a page is checked in the same way.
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
 * Takes an access that has happened, and reports it for each of its pages that needs a report. With
 * `pin`, the caller will not ask about this access again until `unpinned` is called.
 */
void pg_pages_access(Addr address, SizeT size_bytes, RingAccess access, const PgOrigin *origin,
                     Bool pin);

/* Makes the pages fresh from the address `first` to the address `last`. It writes no record. */
void pg_pages_forget(Addr first, Addr last);
void pg_pages_copy(Addr from, Addr to, SizeT size_bytes);

/* Begins an interval. Each page's next access is reported, as a retouch if the page was seen. */
void pg_pages_next_interval(void);
