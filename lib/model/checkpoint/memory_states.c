#include "lib/model/checkpoint/memory_states.h"

#include <string.h>

#include "lib/base/compare.h"
#include "lib/model/budget.h"
#include "lib/recording/bytes.h"

static void state_free(void *state)
{
    g_free(((PgTimedMemoryState *)state)->note.cgroup.data);
    g_free(state);
}

PgMemoryStates *pg_memory_states_new(void)
{
    PgMemoryStates *states = g_atomic_rc_box_new(PgMemoryStates);
    states->latest = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, state_free);
    states->restored = g_ptr_array_new_with_free_func(state_free);
    return states;
}

PgMemoryStates *pg_memory_states_ref(PgMemoryStates *states)
{
    return g_atomic_rc_box_acquire(states);
}

static void states_clear(void *data)
{
    PgMemoryStates *states = data;
    g_hash_table_unref(states->latest);
    g_ptr_array_unref(states->restored);
}

void pg_memory_states_unref(PgMemoryStates *states)
{
    g_atomic_rc_box_release_full(states, states_clear);
}

static PgTimedMemoryState *state_of(const PgItem *item)
{
    PgTimedMemoryState *state = g_new(PgTimedMemoryState, 1);
    *state = (PgTimedMemoryState){item->time_ns, *item->note->memory_state};
    state->note.base.n_unknown_fields = 0;
    state->note.base.unknown_fields = NULL;
    char *cgroup = pg_bytes_dup(state->note.cgroup);
    state->note.cgroup = (ProtobufCBinaryData){strlen(cgroup), (uint8_t *)cgroup};
    return state;
}

void pg_memory_states_apply(PgModel *model, const PgItem *item)
{
    PgMemoryStates *states = model->memory_states;
    PgTimedMemoryState *state = state_of(item);
    uint64_t cost_bytes = sizeof *state + PG_NOTE_COST_BYTES + state->note.cgroup.len;
    if (g_hash_table_replace(states->latest, state->note.cgroup.data, state))
        model->used_bytes += cost_bytes;
    if (model->restored_part_count && !model->past_checkpoints) {
        g_ptr_array_add(states->restored, state_of(item));
        model->used_bytes += cost_bytes;
    }
}

/* Returns a new set of the cgroups that hold a living process, themselves or in one below. */
static GHashTable *find_used_cgroups(const PgModel *model)
{
    GHashTable *used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(used, g_strdup(""));
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        g_autofree char *path = g_strdup(process->ended ? "" : process->cgroup);
        for (char *slash; g_hash_table_add(used, g_strdup(path)) && (slash = strrchr(path, '/'));)
            slash[slash == path] = '\0';
    }
    return used;
}

static int compare_latest_first(const void *left, const void *right)
{
    const PgTimedMemoryState *a = left;
    const PgTimedMemoryState *b = right;
    return PG_COMPARE(b->time_ns, a->time_ns)
               ?: strcmp((const char *)a->note.cgroup.data, (const char *)b->note.cgroup.data);
}

void pg_memory_states_save(PgSaver *saver, const PgModel *model)
{
    g_autoptr(GHashTable) used = find_used_cgroups(model);
    g_autoptr(GList) states =
        g_list_sort(g_hash_table_get_values(model->memory_states->latest), compare_latest_first);
    guint empty_count = 0;
    for (const GList *each = states; each; each = each->next) {
        PgTimedMemoryState *state = each->data;
        if (g_hash_table_contains(used, state->note.cgroup.data) ||
            empty_count++ < PG_CHECKPOINT_EMPTY_CGROUPS)
            pg_write_note(pg_saver_at(saver, state->time_ns), 0,
                          PG_NOTE_OF(MEMORY_STATE, memory_state, &state->note));
    }
}
