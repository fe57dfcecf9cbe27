#include "viewer/data/bands.h"

#include <inttypes.h>

#include "lib/base/compare.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "viewer/data/page.h"
#include "viewer/data/text.h"

/* Folding works in grains of this many pages. It takes two unused grains in a row to fold. */
#define FOLD_PAGES 256
#define MAX_BANDS 20000
#define MAX_INDEX (UINT64_C(1) << 52)

typedef struct {
    const Session *session;
    const PgModel *model;
    GArray *bands;
    const PgTable *table;
    Place selected;
} Builder;

static void band_clear(void *data)
{
    Band *band = data;
    g_free(band->title);
    g_free(band->detail);
}

/* Adds the part of `whole` from `first` up to `end`. The first part takes its texts. */
static void add_part(Builder *builder, Band *whole, BandKind kind, uint64_t first, uint64_t end)
{
    if (first >= end)
        return;
    Band part = *whole;
    part.kind = kind;
    part.first.index = first;
    part.count = end - first;
    g_array_append_val(builder->bands, part);
    whole->title = whole->detail = NULL;
}

/* Returns the first index from `index` on that is in use or selected, or `end` if none is. */
static uint64_t next_used(const Builder *builder, uint32_t owner, uint64_t index, uint64_t end)
{
    const Place *selected = &builder->selected;
    if (selected->kind && selected->owner == owner && selected->index >= index)
        end = MIN(end, selected->index);
    return builder->table && pg_table_peek_next(builder->table, &index, end) ? index : end;
}

/* Adds a band, and folds its long unused stretches. Without `keep_folds`, it leaves them out. */
static void add_folded(Builder *builder, Band band, gboolean keep_folds)
{
    /* A huge band is searched more coarsely, which keeps this quick. */
    uint64_t grain = FOLD_PAGES;
    uint64_t end = band.first.index + band.count;
    uint64_t shown = band.first.index;
    guint steps = 0;
    for (uint64_t index = shown; index < end;) {
        uint64_t used = next_used(builder, band.first.owner, index, end);
        uint64_t resume = used == end ? end : MAX(index, used / FOLD_PAGES * FOLD_PAGES);
        if (resume - index >= 2 * grain || (!keep_folds && used == end)) {
            add_part(builder, &band, BAND_CELLS, shown, index);
            if (keep_folds)
                add_part(builder, &band, BAND_FOLD, index, resume);
            shown = resume;
        }
        index = (used / grain + 1) * grain;
        if (++steps % 256 == 0 && grain < MAX_INDEX)
            grain *= 2;
    }
    add_part(builder, &band, BAND_CELLS, shown, end);
    band_clear(&band);
}

/* Adds bands for whatever is in use outside every mapping or range that the run describes. */
static void add_strays(Builder *builder, Place first, uint64_t end, const char *title)
{
    uint64_t used = first.index < end ? next_used(builder, first.owner, first.index, end) : end;
    if (used == end)
        return;
    first.index = MAX(first.index, used / 16 * 16);
    add_folded(builder,
               (Band){.first = first, .count = end - first.index, .title = g_strdup(title)}, FALSE);
}

static const void *identity_of(const PgMapping *mapping)
{
    return mapping->image  ? (const void *)mapping->image
           : mapping->file ? (const void *)mapping->file
                           : g_intern_string(pg_mapping_name(mapping));
}

static Band band_of_region(const Builder *builder, uint32_t space, const PgRegion *region)
{
    const PgMapping *mapping = region->mapping;
    const char *path =
        mapping->image ? mapping->image->path : pg_names_mapping(builder->session->names, mapping);
    uint64_t first = region->start >> builder->model->page_shift;
    return (Band){.first = {PLACE_PAGE, space, first},
                  .count = ((region->end - 1) >> builder->model->page_shift) + 1 - first,
                  .title = pg_printable_basename(path ? path : "[unknown]"),
                  .is_file = mapping->file != NULL,
                  .is_valgrinds = mapping->valgrind};
}

/* Splits a region at each section that the run names, if it begins on a later page. */
static void add_sections(Builder *builder, Band band, const PgRegion *region)
{
    const PgMapping *mapping = region->mapping;
    unsigned page_shift = builder->model->page_shift;
    GTree *sections = mapping->image ? mapping->image->symbols[PG_SYMBOL_SECTION] : NULL;
    const char *protection = pg_protection_name(region->protection);
    g_autofree char *title = g_steal_pointer(&band.title);
    for (uint64_t end = band.first.index + band.count; band.first.index < end;) {
        /* A page belongs to the section that has its last byte, or else to the previous section. */
        PgSymbol last_byte = {.address =
                                  ((band.first.index + 1) << page_shift) - 1 - mapping->bias};
        GTreeNode *next = sections ? g_tree_upper_bound(sections, &last_byte) : NULL;
        const PgSymbol *section =
            sections ? pg_file_find_symbol(mapping->image, PG_SYMBOL_SECTION, last_byte.address)
                     : NULL;
        uint64_t stop = end;
        if (next)
            stop =
                (((const PgSymbol *)g_tree_node_key(next))->address + mapping->bias) >> page_shift;
        if (section)
            stop = MIN(
                stop,
                ((section->address + section->size_bytes + mapping->bias - 1) >> page_shift) + 1);
        band.count = CLAMP(stop, band.first.index + 1, end) - band.first.index;
        g_autofree char *name = pg_printable(section ? section->name : "");
        band.title = g_strdup(title);
        band.detail = g_strconcat(name, *name ? " " : "", protection, NULL);
        add_folded(builder, band, TRUE);
        band.first.index += band.count;
    }
}

static void add_process(Builder *builder, const PgProcess *process, gboolean detailed)
{
    const PgAddressSpace *mappings = process->mappings;
    builder->table = place_table(builder->model, PLACE_PAGE, process->space);
    Place covered = {PLACE_PAGE, process->space, 0};
    for (const PgRegion *region = pg_address_space_next(mappings, 0), *next;
         region && builder->bands->len < MAX_BANDS; region = next) {
        PgRegion group = *region;
        while ((next = pg_address_space_next(mappings, group.end)) && !detailed &&
               next->start == group.end && next->mapping->valgrind == group.mapping->valgrind &&
               identity_of(next->mapping) == identity_of(group.mapping))
            group.end = next->end;
        Band band = band_of_region(builder, process->space, &group);
        add_strays(builder, covered, band.first.index, "[unknown]");
        covered.index = band.first.index + band.count;
        if (detailed) {
            add_sections(builder, band, region);
        } else {
            band.detail = pg_format_size(band.count << builder->model->page_shift);
            add_folded(builder, band, TRUE);
        }
    }
    add_strays(builder, covered, MAX_INDEX, "[unknown]");
}

static void add_processes(Builder *builder, const PgFilter *spaces, gboolean detailed)
{
    for (guint i = 0; spaces && i < spaces->spaces->len; i++) {
        const PgProcess *process =
            pg_model_process(builder->model, g_array_index(spaces->spaces, uint32_t, i));
        if (!process)
            continue;
        if (spaces->spaces->len > 1) {
            Band heading = {.kind = BAND_HEADING,
                            .first = {PLACE_PAGE, process->space, 0},
                            .title = text_process(builder->session, process->space)};
            g_array_append_val(builder->bands, heading);
        }
        add_process(builder, process, detailed);
    }
}

static void add_whole(Builder *builder, Place first, uint64_t count, char *title)
{
    Band band = {.first = first, .count = count, .title = title};
    band.detail = pg_format_size(count << builder->model->page_shift);
    g_array_append_val(builder->bands, band);
}

static int compare_ranges(const void *left, const void *right)
{
    const PgFrameRange *a = left;
    const PgFrameRange *b = right;
    return PG_COMPARE(a->first_frame, b->first_frame);
}

static void add_frames(Builder *builder)
{
    g_autoptr(GArray) ranges = g_array_copy(builder->session->run->head->memory.layout);
    g_array_sort(ranges, compare_ranges);
    builder->table = place_table(builder->model, PLACE_FRAME, 0);
    Place covered = {PLACE_FRAME, 0, 0};
    for (guint i = 0; i < MIN(ranges->len, MAX_BANDS); i++) {
        const PgFrameRange *range = &g_array_index(ranges, PgFrameRange, i);
        if (range->first_frame < covered.index || !range->frame_count)
            continue;
        add_strays(builder, covered, range->first_frame, "Frames");
        g_autofree char *zone = pg_printable(range->zone);
        covered.index = range->first_frame;
        add_whole(builder, covered, range->frame_count,
                  g_strdup_printf("Node %u %s", range->node, zone));
        covered.index += range->frame_count;
    }
    add_strays(builder, covered, MAX_INDEX, "Frames");
}

static void add_slots(Builder *builder)
{
    for (uint32_t device = 0; device < PG_MAX_SWAP_DEVICES; device++) {
        const PgCells *cells = &builder->session->run->head->memory.swap[device];
        builder->table = place_table(builder->model, PLACE_SLOT, device);
        g_autofree char *title = cells->path && *cells->path ? pg_printable(cells->path)
                                                             : g_strdup_printf("Device %u", device);
        if (cells->cell_count)
            add_whole(builder, (Place){PLACE_SLOT, device, 0}, cells->cell_count, g_strdup(title));
        add_strays(builder, (Place){PLACE_SLOT, device, cells->cell_count}, MAX_INDEX, title);
    }
}

GArray *bands_new(const Session *session, PlaceKind kind, const PgFilter *spaces, gboolean detailed)
{
    Builder builder = {.session = session, .model = session_model(session)};
    builder.selected = place_in(builder.model, session->page, kind);
    builder.bands = g_array_new(FALSE, FALSE, sizeof(Band));
    g_array_set_clear_func(builder.bands, band_clear);
    if (kind == PLACE_PAGE)
        add_processes(&builder, spaces, detailed);
    else if (kind == PLACE_FRAME)
        add_frames(&builder);
    else
        add_slots(&builder);
    return builder.bands;
}
