/* With --pagein-data: which bytes of the files' data the program has read, and has written. */
#pragma once

#include "agent/tool/private.h"

/* Whether the page at this address may hold a file's data or .bss. The sender knows for sure. */
Bool pg_data_is_watched(Addr address);

/* Reports those bytes of an access, which lies within one page, that are used for the first time.
 */
void pg_data_use(Addr address, SizeT size_bytes, Bool writes);

void pg_data_forget_page(UWord page);
