#include "analysis/place.h"

PgPlace pg_place_of(const PgProcess *process, uint64_t address)
{
    const PgMapping *mapping = process ? pg_process_mapping(process, address) : NULL;
    if (!mapping)
        return (PgPlace){0};
    return (PgPlace){
        .mapping = mapping,
        .offset = address - mapping->start + mapping->offset,
        .function = pg_mapping_find_symbol(mapping, PG_SYMBOL_FUNCTION, address),
        .variable = pg_mapping_find_symbol(mapping, PG_SYMBOL_VARIABLE, address),
        .section = pg_mapping_find_symbol(mapping, PG_SYMBOL_SECTION, address),
    };
}

gboolean pg_event_is_valgrinds(const PgProcess *process, const PgEvent *event)
{
    const PgMapping *mapping = process ? pg_process_mapping(process, event->address) : NULL;
    return mapping && mapping->valgrind;
}
