#include "viewer/data/page.h"

#include <inttypes.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/model/apply.h"
#include "lib/recording/facts.h"
#include "viewer/data/text.h"

#define MAX_LISTED_SYMBOLS 4

const PgTable *place_table(const PgModel *model, PlaceKind kind, uint32_t owner)
{
    pg_model_settle((PgModel *)model, NULL);
    if (kind == PLACE_PAGE) {
        const PgProcess *process = pg_model_process(model, owner);
        return process ? process->pages : NULL;
    }
    if (kind == PLACE_SLOT)
        return owner < PG_MAX_SWAP_DEVICES ? model->memory.swap[owner].table : NULL;
    return kind == PLACE_FRAME ? model->memory.frames.table : NULL;
}

static const void *entry_at(const PgModel *model, Place place)
{
    const PgTable *table = place_table(model, place.kind, place.owner);
    return table ? pg_table_peek(table, place.index) : NULL;
}

Place place_in(const PgModel *model, Place place, PlaceKind kind)
{
    if (place.kind == kind)
        return place;
    if (place.kind != PLACE_PAGE) {
        const PgCell *cell = entry_at(model, place);
        if (!cell || !cell->space)
            return (Place){0};
        return place_in(model, (Place){PLACE_PAGE, cell->space, cell->page_index}, kind);
    }
    const PgPage *page = entry_at(model, place);
    if (!page || !page->location || pg_model_process(model, place.owner)->ended)
        return (Place){0};
    if (kind == PLACE_FRAME && page->state == PG_PAGE_RESIDENT)
        return (Place){PLACE_FRAME, 0, page->location};
    if (kind == PLACE_SLOT && page->state == PG_PAGE_SWAPPED)
        return (Place){PLACE_SLOT, page->swap_device, page->location};
    return (Place){0};
}

Place place_of_event(const PgModel *model, const PgItem *item, PlaceKind kind)
{
    const PgEvent *event = &item->event;
    if (kind == PLACE_PAGE && item->space && event->address && !pg_run_is_counted(model->header))
        return (Place){kind, item->space, event->address >> model->page_shift};
    if (kind == PLACE_FRAME && event->frame)
        return (Place){kind, 0, event->frame};
    if (kind == PLACE_SLOT && event->swap_slot)
        return (Place){kind, event->swap_device, event->swap_slot};
    return (Place){0};
}

const char *fact_name(Fact fact)
{
    static const char *const names[FACT_COUNT] = {
        "State",   "Process", "Page number", "Virtual", "Frame",  "Physical", "Swap device", "Slot",
        "Mapping", "File",    "Offset",      "Section", "Access", "Order",    "Symbols",
    };
    return names[fact];
}

static char *hexadecimal(uint64_t number)
{
    return g_strdup_printf("0x%" PRIx64, number);
}

/*
 * Returns a new string that lists the symbols on a page, or NULL if it has none. A recording names
 * only the symbols that it needed, so there may be others.
 */
static char *list_symbols(const Session *session, const PgMapping *mapping, uint64_t address,
                          PgSymbolKind first_kind, PgSymbolKind last_kind)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t start = address - mapping->bias;
    uint64_t end = start + session->run->head->header->page_size;
    guint count = 0;
    for (PgSymbolKind kind = first_kind; mapping->image && kind <= last_kind; kind++) {
        GTree *symbols = mapping->image->symbols[kind];
        if (!symbols)
            continue;
        const PgSymbol *straddler = pg_file_find_symbol(mapping->image, kind, start);
        for (GTreeNode *node =
                 g_tree_lower_bound(symbols, straddler ? straddler : &(PgSymbol){.address = start});
             node && ((const PgSymbol *)g_tree_node_key(node))->address < end;
             node = g_tree_node_next(node)) {
            const char *readable = pg_names_readable(session->names, g_tree_node_key(node));
            if (!readable || ++count > MAX_LISTED_SYMBOLS)
                continue;
            g_autofree char *name = pg_printable(readable);
            const char *separator = kind == PG_SYMBOL_SECTION ? " " : "\n";
            g_string_append_printf(text, "%s%s", count > 1 ? separator : "", name);
        }
    }
    if (count > MAX_LISTED_SYMBOLS)
        g_string_append_printf(text, "%sand %u more", first_kind == last_kind ? " " : "\n",
                               count - MAX_LISTED_SYMBOLS);
    return count ? g_strdup(text->str) : NULL;
}

static void describe_region(const Session *session, const PgRegion *region, uint64_t address,
                            char **texts)
{
    const PgMapping *mapping = region->mapping;
    const char *path = pg_names_mapping(session->names, mapping);
    g_autofree char *name = pg_printable_basename(path ? path : "unknown");
    const char *protection = pg_protection_name(region->protection);
    texts[FACT_MAPPING] =
        g_strdup_printf("%s %s%s%s", name, protection, mapping->shared ? ", shared" : "",
                        mapping->valgrind ? ", Valgrind’s own" : "");
    if (mapping->file) {
        texts[FACT_FILE] = pg_printable(mapping->file->path);
        if (pg_run_holds(session->run->head->header, PG_FACT(MAPPINGS)))
            texts[FACT_OFFSET] = hexadecimal(address - mapping->start + mapping->offset);
    }
    texts[FACT_SECTION] =
        list_symbols(session, mapping, address, PG_SYMBOL_SECTION, PG_SYMBOL_SECTION);
    texts[FACT_SYMBOLS] =
        list_symbols(session, mapping, address, PG_SYMBOL_FUNCTION, PG_SYMBOL_VARIABLE);
}

static char *list_accesses(unsigned accesses)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (Pagein__Access access = PG_ACCESS(EXEC); access < PG_ACCESS_COUNT; access++)
        if (accesses & 1 << access)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", pg_access_name(access));
    return text->len ? g_strdup(text->str) : NULL;
}

static void describe_page(const Session *session, Place place, char **texts)
{
    static const char *const states[] = {"not touched", "touched", "resident", "swapped out",
                                         "paged out"};
    const PgModel *model = session_model(session);
    uint64_t address = place.index << model->page_shift;
    texts[FACT_PROCESS] = text_process(session, place.owner);
    texts[FACT_PAGE_NUMBER] = hexadecimal(place.index);
    texts[FACT_VIRTUAL_ADDRESS] = hexadecimal(address);
    const PgProcess *process = pg_model_process(model, place.owner);
    const PgRegion *region = process ? pg_address_space_find(process->mappings, address) : NULL;
    if (region)
        describe_region(session, region, address, texts);

    const PgPage *page = entry_at(model, place);
    const char *state = page && page->state           ? states[page->state]
                        : !process                    ? "its process has not started"
                        : !region                     ? "not mapped"
                        : session_has_faults(session) ? "not paged in"
                                                      : states[PG_PAGE_FRESH];
    gboolean is_past = process && process->ended && session_has_faults(session);
    texts[FACT_STATE] = g_strconcat(state, is_past ? ", at its end" : "", NULL);
    if (page && page->state && !page->order) {
        texts[FACT_ORDER] = g_strdup("inherited from its parent");
    } else if (page && page->state) {
        texts[FACT_ACCESS] = list_accesses(page->accesses);
        g_autofree char *order = pg_format_count(page->order);
        g_autofree char *total = pg_format_count(process->page_order);
        texts[FACT_ORDER] = g_strdup_printf("%s of %s", order, total);
    }
}

static void describe_cell(const PgModel *model, Place place, char **texts)
{
    const PgCell *cell = entry_at(model, place);
    const PgFile *file = cell ? pg_model_file(model, cell->file) : NULL;
    texts[FACT_STATE] = g_strdup(file                 ? "in the page cache"
                                 : cell && cell->used ? "in use"
                                                      : "free, or not recorded");
    if (file) {
        texts[FACT_FILE] = pg_printable(file->path);
        texts[FACT_OFFSET] = hexadecimal((uint64_t)cell->file_page << model->page_shift);
    }
}

Facts place_facts(const Session *session, Place place)
{
    const PgModel *model = session_model(session);
    Facts facts = {0};
    Place page = place_in(model, place, PLACE_PAGE);
    if (page.kind)
        describe_page(session, page, facts.texts);
    else if (place.kind)
        describe_cell(model, place, facts.texts);

    Place frame = place_in(model, place, PLACE_FRAME);
    if (frame.kind) {
        facts.texts[FACT_FRAME] = hexadecimal(frame.index);
        facts.texts[FACT_PHYSICAL_ADDRESS] = hexadecimal(frame.index << model->page_shift);
    }
    Place slot = place_in(model, place, PLACE_SLOT);
    if (slot.kind && slot.owner < PG_MAX_SWAP_DEVICES) {
        const char *path = model->memory.swap[slot.owner].path;
        facts.texts[FACT_SWAP_DEVICE] =
            path && *path ? pg_printable(path) : g_strdup_printf("device %u", slot.owner);
        facts.texts[FACT_SWAP_SLOT] = g_strdup_printf("%" PRIu64, slot.index);
    }
    return facts;
}

void facts_clear(Facts *facts)
{
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        g_free(facts->texts[fact]);
}

char *facts_describe(const Facts *facts)
{
    GString *text = g_string_new(NULL);
    for (Fact fact = 0; fact < FACT_COUNT; fact++)
        if (facts->texts[fact])
            g_string_append_printf(text, "%s%s: %s", text->len ? "\n" : "", fact_name(fact),
                                   facts->texts[fact]);
    return g_string_free(text, FALSE);
}
