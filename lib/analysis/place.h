/* What lies at an address of a process, at the model's present moment. */
#pragma once

#include "model/process.h"
#include "stream/item.h"
#include "symbols/address_space.h"

/* Each pointer may be NULL, and lasts as long as the model. */
typedef struct {
    const PgMapping *mapping;
    uint64_t offset; /* in the mapping's file, or else from its start */
    const PgSymbol *function;
    const PgSymbol *variable;
    const PgSymbol *section;
} PgPlace;

/* `process` may be NULL. */
PgPlace pg_place_of(const PgProcess *process, uint64_t address);

/* Whether an event is there only because of Valgrind: its page is Valgrind's. */
gboolean pg_event_is_valgrinds(const PgProcess *process, const PgEvent *event);
