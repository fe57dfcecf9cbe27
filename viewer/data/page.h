/* One page, followed across the three maps and through time. */
#pragma once

#include "viewer/data/session.h"

/*
 * Returns the table of PgPage or PgCell behind a map, or NULL if the model has none. It settles the
 * model first, so the viewer must read tables only through this function.
 */
const PgTable *place_table(const PgModel *model, PlaceKind kind, uint32_t owner);

/*
 * Returns where the same page lies in another kind of map. If the page is not on that map now, the
 * result's kind is PLACE_NONE.
 */
Place place_in(const PgModel *model, Place place, PlaceKind kind);

/*
 * Returns the cell that an event concerns in a kind of map. If the event has `extra_pages`, this is
 * the first of its cells. If it has no cell on that map, the result's kind is PLACE_NONE.
 */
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

/* Each text is printable, or is NULL if its fact does not apply. */
typedef struct {
    char *texts[FACT_COUNT];
} Facts;

const char *fact_name(Fact fact);

/*
 * Returns the facts of a place at the session's moment, for facts_clear() to free. The caller must
 * hold the session's lock, and the session must have a model.
 */
Facts place_facts(const Session *session, Place place);
void facts_clear(Facts *facts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Facts, facts_clear)

/* Returns a new string with a line for each fact that applies. */
char *facts_describe(const Facts *facts);
