#include "probe/samples/cooling.h"

#include <string.h>

#define PLAIN_ROUNDS 16

static guint page_in(uint64_t table_start, uint64_t address)
{
    return (CLAMP(address, table_start, table_start + PROBE_TABLE_BYTES) - table_start) >>
           PROBE_PAGE_SHIFT;
}

static uint64_t address_in(const ProbeTable *table, guint page)
{
    return table->start + ((uint64_t)page << PROBE_PAGE_SHIFT);
}

void probe_cooling_finish(ProbeCooling *cooling)
{
    gboolean is_cleared = cooling->start < cooling->end &&
                          probe_handle_clear_range(cooling->handle, cooling->start, cooling->end);
    for (guint i = 0; is_cleared && i < cooling->table_count; i++) {
        uint64_t start = cooling->tables[i].start;
        ProbePageSet range = {0};
        probe_page_set_add(&range, page_in(start, cooling->start), page_in(start, cooling->end));
        for (guint block = 0; block < PROBE_TABLE_BLOCKS; block++)
            cooling->tables[i].set_bits->blocks[block] &=
                ~(range.blocks[block] & cooling->tables[i].clearable.blocks[block]);
    }
    cooling->start = cooling->end = 0;
}

/*
 * To look at each page's structure costs a third as much as the advice itself. An anonymous page
 * gets another mapper only by a fork, which changes its entry, so a plain table stays so while its
 * entries do. After an mlock() the advice is refused, which leaves the pages unknown, as they are.
 */
static void judge(const ProbeCooling *cooling, const ProbeTable *table,
                  const ProbeTablePages *pages, ProbePlainness *plainness, ProbePageSet *clearable,
                  ProbePageSet *barred)
{
    if (plainness && plainness->rounds_left && plainness->digest == pages->digest) {
        plainness->rounds_left--;
        *clearable = pages->resident;
        *barred = (ProbePageSet){0};
        return;
    }
    probe_tables_judge(cooling->handle->tables, table, clearable, barred);
    gboolean is_plain = table->kind == PROBE_TABLE_OF_PAGES &&
                        memcmp(clearable, &pages->resident, sizeof *clearable) == 0;
    if (plainness)
        *plainness = (ProbePlainness){pages->digest, is_plain ? PLAIN_ROUNDS : 0};
}

void probe_cooling_add(ProbeCooling *cooling, const ProbeTable *table, const ProbeTablePages *pages,
                       const ProbePageSet *allowed, ProbePageSet *set_bits,
                       ProbePlainness *plainness)
{
    ProbePageSet wanted, barred, clearable, open;
    for (guint i = 0; i < PROBE_TABLE_BLOCKS; i++)
        wanted.blocks[i] = set_bits->blocks[i] & allowed->blocks[i];
    if (probe_page_set_next(&wanted, 0) == PROBE_TABLE_PAGES)
        return;
    judge(cooling, table, pages, plainness, &clearable, &barred);
    for (guint i = 0; i < PROBE_TABLE_BLOCKS; i++) {
        barred.blocks[i] |= ~allowed->blocks[i];
        open.blocks[i] = ~barred.blocks[i];
        wanted.blocks[i] &= clearable.blocks[i];
    }
    /* To advise only a part of a huge page would split it. */
    if (table->kind != PROBE_TABLE_OF_PAGES && probe_page_set_next(&barred, 0) < PROBE_TABLE_PAGES)
        return;
    guint index = cooling->table_count++;
    cooling->tables[index].start = table->start;
    cooling->tables[index].clearable = clearable;
    cooling->tables[index].set_bits = set_bits;

    /* A range runs from one barred page to the next, so that it never cuts through a folio. */
    for (guint first = probe_page_set_next(&open, 0), end; first < PROBE_TABLE_PAGES;
         first = probe_page_set_next(&open, end)) {
        end = probe_page_set_next(&barred, first);
        if (probe_page_set_next(&wanted, first) >= end)
            continue;
        if (cooling->end != address_in(table, first)) {
            probe_cooling_finish(cooling);
            cooling->start = address_in(table, first);
        }
        cooling->end = address_in(table, end);
    }
}
