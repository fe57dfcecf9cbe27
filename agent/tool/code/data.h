/* With --pagein-data: which bytes of the files' data the program has read, and has written. */
#pragma once

#include "agent/tool/private.h"

/*
 * Returns whether the page at this address may hold a file's data or .bss. Only the sender knows
 * for sure.
 */
Bool pg_data_is_watched(Addr address);

/*
 * Reports the bytes of an access that are used for the first time. The access must lie within one
 * page.
 */
void pg_data_use(Addr address, SizeT size_bytes, Bool writes);

void pg_data_forget_page(UWord page);
