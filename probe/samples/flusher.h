/*
 * Flushes all of another process's TLB. A CPU sets a page's accessed bit only as it takes the page
 * into its TLB, so once the bit has been cleared, the pages that are used most would never set it.
 *
 * No call asks for such a flush and changes nothing else. But when two threads work on an address
 * space's tables at once, the kernel flushes all of it to be safe (see tlb_finish_mmu()). So two
 * threads apply MADV_COLD to a page that it leaves alone, until the kernel's count of flushes shows
 * that they have met.
 */
#pragma once

#include "probe/samples/handle.h"

typedef struct ProbeFlusher ProbeFlusher;

ProbeFlusher *probe_flusher_new(void);
void probe_flusher_free(ProbeFlusher *flusher);

/* `address` is that of a page that MADV_COLD accepts. Returns whether the flush was seen. */
gboolean probe_flusher_flush(ProbeFlusher *flusher, ProbeHandle *handle, uint64_t address);
