#include "viewer/tabs/map_colours.h"

#include "lib/analysis/huge/area.h"
#include "lib/base/compare.h"
#include "lib/recording/facts.h"
#include "viewer/data/page.h"
#include "viewer/data/text.h"
#include "viewer/widgets/widgets.h"

#define OPAQUE 0xff000000
#define PREFETCH_CELLS 16
/* A page that a huge page would add gets this share of its region's colour. */
#define UNUSED_SHADE 0.45
#define LEGEND_PROCESSES 5
#define COUNT_STEPS 7 /* The ramp ends at a count of 2^(COUNT_STEPS - 1). */

static const PgProcess *process_of(Colourist *colourist, uint32_t space)
{
    if (!colourist->process || colourist->process->space != space)
        colourist->process = pg_model_process(colourist->model, space);
    return colourist->process;
}

static Colour colour_of_count(const Palette *palette, unsigned count)
{
    if (count == 0)
        return palette->tones[TONE_OTHER];
    unsigned step = MIN(g_bit_storage(count), COUNT_STEPS) - 1;
    return palette->ramp[step * (PALETTE_RAMP_STEPS - 1) / (COUNT_STEPS - 1)];
}

static Colour colour_of_page(Colourist *colourist, uint32_t space, const PgPage *page,
                             gboolean is_file)
{
    const Palette *palette = colourist->palette;
    switch (colourist->colouring) {
    case COLOUR_BY_ACCESS:
        return palette->tones[tone_of_accesses(page->accesses)];
    case COLOUR_BY_PROCESS:
        return palette_category(palette, space);
    case COLOUR_BY_ORDER: {
        uint64_t last = MAX(process_of(colourist, space)->page_order, MAX(page->order, 1));
        return palette->ramp[(uint64_t)page->order * (PALETTE_RAMP_STEPS - 1) / last];
    }
    case COLOUR_BY_COUNT:
        return colour_of_count(palette, page->event_count);
    default:
        return palette->tones[page->state == PG_PAGE_SWAPPED   ? TONE_SWAPPED
                              : page->state == PG_PAGE_EVICTED ? TONE_EVICTED
                              : is_file                        ? TONE_FILE
                                                               : TONE_ANON];
    }
}

static Colour colour_of_cell(Colourist *colourist, PlaceKind kind, const PgCell *cell)
{
    const Colour *tones = colourist->palette->tones;
    gboolean by_state = colourist->colouring == COLOUR_BY_STATE;
    if (!pg_filter_takes_space(colourist->session->filter, cell->space))
        return tones[TONE_OTHER];
    if (by_state && kind == PLACE_SLOT)
        return tones[TONE_SWAPPED];
    if (by_state)
        return tones[!cell->file ? TONE_ANON : cell->space ? TONE_FILE : TONE_CACHE];
    if (colourist->colouring == COLOUR_BY_COUNT && kind == PLACE_FRAME)
        return colour_of_count(colourist->palette, cell->fault_count);
    if (colourist->colouring == COLOUR_BY_PROCESS && cell->space)
        return palette_category(colourist->palette, cell->space);
    const PgProcess *process = process_of(colourist, cell->space);
    const PgPage *page = process ? pg_table_peek(process->pages, cell->page_index) : NULL;
    return page ? colour_of_page(colourist, cell->space, page, FALSE) : tones[TONE_OTHER];
}

static Colour colour_of_entry(Colourist *colourist, const Band *band, const void *entry)
{
    if (band->first.kind != PLACE_PAGE)
        return colour_of_cell(colourist, band->first.kind, entry);
    return band->is_valgrinds ? colourist->palette->tones[TONE_VALGRIND]
                              : colour_of_page(colourist, band->first.owner, entry, band->is_file);
}

/* Colours cells by their region's density. A cell of several regions shows the first in use. */
static void shade_regions(const Colourist *colourist, const PgTable *table, uint64_t start,
                          uint64_t end, unsigned cell_shift, uint32_t *pixels)
{
    const Palette *palette = colourist->palette;
    unsigned page_shift = colourist->model->page_shift;
    uint64_t region_pages = MAX(PG_HUGE_BYTES >> page_shift, 1);
    uint64_t index = start & -region_pages;
    while (index < end &&
           pg_table_peek_next(table, &index, (end + region_pages - 1) & -region_pages)) {
        uint64_t first = MAX(index & -region_pages, start);
        uint64_t last = MIN(index | (region_pages - 1), end - 1);
        double density = pg_region_density(table, page_shift, index);
        Colour full = palette->ramp[(int)(density * (PALETTE_RAMP_STEPS - 1))];
        Colour pale = colour_mix(palette->tones[TONE_EMPTY], full, UNUSED_SHADE);
        uint64_t cell = (first - start) >> cell_shift;
        for (; density > 0 && cell <= (last - start) >> cell_shift; cell++) {
            const PgPage *page = cell_shift ? NULL : pg_table_peek(table, start + cell);
            pixels[cell] =
                OPAQUE | (cell_shift || (page && pg_page_is_in_memory(page)) ? full : pale);
        }
        index = MAX(last + 1, (start + (cell << cell_shift)) & -region_pages);
    }
}

void map_colour_cells(Colourist *colourist, const Band *band, unsigned cell_shift,
                      uint64_t first_cell, size_t count, uint32_t *pixels)
{
    const PgTable *table = place_table(colourist->model, band->first.kind, band->first.owner);
    Colour empty = colourist->palette->tones[TONE_EMPTY];
    for (size_t i = 0; i < count; i++)
        pixels[i] = OPAQUE | empty;

    /* A cell of many pages shows the first page in use, paler if that is not its very first. */
    uint64_t start = band->first.index + (first_cell << cell_shift);
    uint64_t end = MIN(start + (count << cell_shift), band->first.index + band->count);
    if (table && colourist->colouring == COLOUR_BY_DENSITY && !band->is_valgrinds) {
        shade_regions(colourist, table, start, end, cell_shift, pixels);
        return;
    }
    const void *entry;
    for (uint64_t index = start; table && (entry = pg_table_peek_next(table, &index, end));) {
        uint64_t cell = (index - start) >> cell_shift;
        if (cell_shift)
            pg_table_prefetch(table, start + ((cell + PREFETCH_CELLS) << cell_shift));
        Colour colour = colour_of_entry(colourist, band, entry);
        if (index != start + (cell << cell_shift))
            colour = colour_mix(empty, colour, 0.6);
        pixels[cell] = OPAQUE | colour;
        index = start + ((cell + 1) << cell_shift);
    }
}

static void append_tones(GString *markup, const Palette *palette, Tone first,
                         const char *const *meanings)
{
    for (Tone tone = first; *meanings; tone++, meanings++)
        if (**meanings)
            legend_append(markup, palette->tones[tone], *meanings);
}

static int compare_sizes(const void *left, const void *right)
{
    uint32_t a = (*(PgProcess *const *)left)->page_order;
    uint32_t b = (*(PgProcess *const *)right)->page_order;
    return PG_COMPARE(b, a);
}

static void append_processes(GString *markup, const Colourist *colourist, PlaceKind kind)
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    for (guint i = 0; i < colourist->model->processes->len; i++) {
        PgProcess *process = colourist->model->processes->pdata[i];
        if (pg_filter_takes_space(colourist->session->filter, process->space) &&
            process->page_order && (!process->ended || kind == PLACE_PAGE))
            g_ptr_array_add(processes, process);
    }
    g_ptr_array_sort(processes, compare_sizes);
    for (guint i = 0; i < MIN(processes->len, LEGEND_PROCESSES); i++) {
        uint32_t space = ((const PgProcess *)processes->pdata[i])->space;
        g_autofree char *name = text_process(colourist->session, space);
        legend_append(markup, palette_category(colourist->palette, space), name);
    }
}

static void append_ramp(GString *markup, const Palette *palette, const char *from, const char *to)
{
    g_string_append_printf(markup, "%s\u00a0", from);
    for (int step = 0; step < PALETTE_RAMP_STEPS; step += 17)
        g_string_append_printf(markup, "<span foreground='#%06x'>■</span>", palette->ramp[step]);
    g_string_append_printf(markup, "\u00a0%s   ", to);
}

static void append_colouring(GString *markup, const Colourist *colourist, PlaceKind kind)
{
    const Palette *palette = colourist->palette;
    gboolean faults = session_has_faults(colourist->session);
    gboolean is_text = !pg_run_holds(colourist->model->header, PG_FACT(TIMES));
    switch (colourist->colouring) {
    case COLOUR_BY_ACCESS:
        append_tones(markup, palette, TONE_EXEC,
                     is_text
                         ? (const char *[]){"executed", "data", NULL}
                         : (const char *[]){"executed", "read", "written", "by the kernel", NULL});
        if (faults)
            legend_append(markup, palette->tones[TONE_EVICTED], "no fault of its own");
        break;
    case COLOUR_BY_PROCESS:
        append_processes(markup, colourist, kind);
        break;
    case COLOUR_BY_ORDER:
        append_ramp(markup, palette, "first", "last");
        break;
    case COLOUR_BY_DENSITY:
        append_ramp(markup, palette, "2\u00a0MiB region in use: 0%", "100%");
        break;
    case COLOUR_BY_COUNT:
        g_string_append(markup, faults ? "faults: " : "touches: ");
        for (unsigned count = faults ? 0 : 1; count < 1 << COUNT_STEPS; count += MAX(count, 1)) {
            g_autofree char *text = g_strdup_printf(count > 1 ? "%u+" : "%u", count);
            legend_append(markup, colour_of_count(palette, count), text);
        }
        break;
    default:
        append_tones(
            markup, palette, TONE_ANON,
            kind == PLACE_SLOT    ? (const char *[]){"", "", "", "in use", NULL}
            : kind == PLACE_FRAME ? (const char *[]){"anonymous", "mapped file", "page cache", NULL}
            : faults ? (const char *[]){"anonymous", "file", "", "in swap", "paged out", NULL}
                     : (const char *[]){"anonymous", "file", NULL});
    }
}

GString *map_legend(const Colourist *colourist, PlaceKind kind)
{
    const Palette *palette = colourist->palette;
    gboolean faults = session_has_faults(colourist->session);
    GString *markup = g_string_new(NULL);
    append_colouring(markup, colourist, kind);
    if (pg_run_holds(colourist->model->header, PG_FACT(BLOCKS)))
        legend_append(markup, palette->tones[TONE_VALGRIND], "Valgrind’s own");
    if (kind != PLACE_PAGE &&
        (colourist->session->filter || colourist->colouring != COLOUR_BY_STATE))
        legend_append(markup, palette->tones[TONE_OTHER], "other");
    legend_append(markup, palette->tones[TONE_EMPTY],
                  kind != PLACE_PAGE ? "free or not recorded"
                  : faults           ? "not paged in"
                                     : "not touched");
    g_string_append(markup, faults ? "\nJust now:  " : "Just\u00a0now:\u00a0\u00a0");
    append_tones(markup, palette, TONE_PAGE_IN,
                 !faults ? (const char *[]){"first touch", NULL}
                 : kind == PLACE_SLOT
                     ? (const char *[]){"", "", "swap-in", "swap-out", NULL}
                     : (const char *[]){"page-in", "page-out", "swap-in", "swap-out", NULL});
    return markup;
}
