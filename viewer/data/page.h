/* One page, followed across the three maps and through time. */
#pragma once

#include "viewer/data/session.h"

/*
 * The table behind a place's map, of PgPage or PgCell; NULL if the model has none. It settles the
 * model, so the viewer reads tables only through this.
 */
const PgTable *place_table(const PgModel *model, PlaceKind kind, uint32_t owner);

/* Where the same page is in another kind of map; of PLACE_NONE if it is not there now. */
Place place_in(const PgModel *model, Place place, PlaceKind kind);

/* The cell that an event concerns in a kind of map, and the first of `extra_pages` more. */
Place place_of_event(const PgModel *model, const PgItem *item, PlaceKind kind);

typedef enum {
    FACT_STATE,
    FACT_PROCESS,
    FACT_PAGE_NUMBER,
    FACT_VIRTUAL_ADDRESS,
    FACT_FRAME,
    FACT_PHYSICAL_ADDRESS,
    FACT_SWAP_DEVICE,
    FACT_SWAP_SLOT,
    FACT_MAPPING,
    FACT_FILE,
    FACT_OFFSET,
    FACT_SECTION,
    FACT_ACCESS,
    FACT_ORDER,
    FACT_SYMBOLS,
    FACT_COUNT
} Fact;

/* Printable, and NULL where a fact does not apply. */
typedef struct {
    char *texts[FACT_COUNT];
} Facts;

const char *fact_name(Fact fact);

/* At the session's moment. These need the lock, and a model. */
Facts place_facts(const Session *session, Place place);
void facts_clear(Facts *facts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Facts, facts_clear)

/* A line for each fact. */
char *facts_describe(const Facts *facts);
