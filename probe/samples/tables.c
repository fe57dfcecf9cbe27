#include "probe/samples/tables.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "lib/base/error.h"

G_STATIC_ASSERT(PG_SAMPLE_BLOCK_PAGES == 64);

gboolean probe_tables_open(ProbeTables *tables, const ProbePrograms *programs, GError **error)
{
    *tables = (ProbeTables){
        .state_program = probe_programs_fd(programs, "sample_state"),
        .flushes_program = probe_programs_fd(programs, "sample_flushes"),
        .tables_program = probe_programs_fd(programs, "sample_tables"),
        .effects_program = probe_programs_fd(programs, "sample_effects"),
    };
    tables->slice = probe_programs_map(programs, "sample_slice", sizeof *tables->slice);
    return tables->slice ||
           pg_fail(error, PG_ERROR_IO, "cannot map the eBPF maps: %s", g_strerror(errno));
}

void probe_tables_close(ProbeTables *tables)
{
    munmap(tables->slice, sizeof *tables->slice);
}

/* Returns what the program returns, or 0 if it cannot be run. */
static uint32_t run(int program, uint64_t argument)
{
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &argument, .ctx_size_in = sizeof argument);
    return bpf_prog_test_run_opts(program, &options) == 0 ? options.retval : 0;
}

gboolean probe_tables_read_state(const ProbeTables *tables, int pagemap)
{
    return run(tables->state_program, pagemap) != 0;
}

gboolean probe_tables_read(const ProbeTables *tables, int pagemap, uint64_t start, uint64_t end)
{
    tables->slice->next = start;
    tables->slice->end = end;
    gboolean lives = run(tables->tables_program, pagemap) != 0;
    /* The walk skips whole levels, and so it can overshoot. */
    tables->slice->next = MIN(tables->slice->next, end);
    return lives;
}

ProbeFlushes probe_tables_read_flushes(const ProbeTables *tables, int pagemap)
{
    uint32_t result = run(tables->flushes_program, pagemap);
    return (ProbeFlushes){result >> 1, (gboolean)(result & 1)};
}

static void fill(ProbePageSet *set, gboolean is_full)
{
    memset(set, is_full ? 0xff : 0, sizeof *set);
}

ProbeTablePages probe_table_pages(const ProbeTable *table)
{
    ProbeTablePages pages = {0};
    if (table->kind != PROBE_TABLE_OF_PAGES) {
        fill(&pages.resident, TRUE);
        fill(&pages.accessed, (table->entries[0] & PROBE_ENTRY_ACCESSED) != 0);
        return pages;
    }
    for (guint block = 0; block < PROBE_TABLE_BLOCKS; block++) {
        const uint64_t *entries = table->entries + (size_t)block * 64;
        uint64_t resident = 0, accessed = 0;
        for (guint i = 0; i < 64; i++) {
            uint64_t entry = entries[i], page = UINT64_C(1) << i;
            pages.digest =
                3 * pages.digest + (entry & ~(uint64_t)(PROBE_ENTRY_ACCESSED | PROBE_ENTRY_DIRTY));
            if (entry & (PROBE_ENTRY_PRESENT | PROBE_ENTRY_PROT_NONE)) {
                resident |= entry & PROBE_ENTRY_SPECIAL ? 0 : page;
                accessed |= (uint64_t)((entry & PROBE_ENTRY_ACCESSED) != 0) << i;
            } else if (!entry) {
                pages.empty.blocks[block] |= page;
            } else if (probe_entry_swap(entry)) {
                pages.swapped.blocks[block] |= page;
            }
        }
        pages.resident.blocks[block] = resident;
        pages.accessed.blocks[block] = accessed & resident;
    }
    return pages;
}

void probe_tables_judge(const ProbeTables *tables, const ProbeTable *table, ProbePageSet *cleared,
                        ProbePageSet *harmed)
{
    gboolean is_judged = run(tables->effects_program, table - tables->slice->tables) != 0;
    if (!is_judged || table->kind != PROBE_TABLE_OF_PAGES) {
        fill(cleared, is_judged && table->effects[0] == PROBE_COLD_CLEARS);
        fill(harmed, !is_judged || table->effects[0] == PROBE_COLD_HARMS);
        return;
    }
    for (guint block = 0; block < PROBE_TABLE_BLOCKS; block++) {
        const uint8_t *effects = table->effects + (size_t)block * 64;
        uint64_t clears = 0, harms = 0;
        for (guint i = 0; i < 64; i++) {
            clears |= (uint64_t)(effects[i] == PROBE_COLD_CLEARS) << i;
            harms |= (uint64_t)(effects[i] == PROBE_COLD_HARMS) << i;
        }
        cleared->blocks[block] = clears;
        harmed->blocks[block] = harms;
    }
}

void probe_page_set_add(ProbePageSet *set, guint first, guint end)
{
    while (first < end) {
        guint count = MIN(end - first, 64 - first % 64);
        set->blocks[first / 64] |= UINT64_MAX >> (64 - count) << first % 64;
        first += count;
    }
}

guint probe_page_set_next(const ProbePageSet *set, guint first)
{
    for (; first < PROBE_TABLE_PAGES; first += 64 - first % 64) {
        uint64_t rest = set->blocks[first / 64] >> first % 64;
        if (rest)
            return first + __builtin_ctzll(rest);
    }
    return PROBE_TABLE_PAGES;
}
