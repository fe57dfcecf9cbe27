#include "data/call_graph.h"

typedef struct {
    PgCallCounter *counter; /* NULL until the first item */
    gboolean is_concluded;  /* no calls have come since */
} State;

static void *new_state(void)
{
    return g_new0(State, 1);
}

static void free_state(void *data)
{
    State *state = data;
    g_clear_pointer(&state->counter, pg_call_counter_free);
    g_free(state);
}

static void add(void *data, const PgModel *model, const PgItem *item, const Filter *filter)
{
    State *state = data;
    if (!state->counter)
        state->counter = pg_call_counter_new(model);
    if (item->note->body_case == PG_NOTE(CALLS) && filter_passes(filter, item->space)) {
        pg_call_counter_add(model, item, state->counter);
        state->is_concluded = FALSE;
    }
}

static void *conclude(void *data, const PgModel *model, const Filter *filter G_GNUC_UNUSED)
{
    State *state = data;
    if (state->is_concluded || !state->counter || !model->header->calls)
        return NULL;
    state->is_concluded = TRUE;
    return pg_call_counter_profile(state->counter);
}

const SideAnalysis call_graph_analysis = {
    .new_state = new_state,
    .free_state = free_state,
    .add = add,
    .conclude = conclude,
    .free_result = (GDestroyNotify)pg_call_profile_free,
    .only_notes = TRUE,
};
