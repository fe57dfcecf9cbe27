/*
 * The latest MemoryState of each cgroup. The probe sends one only when it has changed, so a reader
 * that starts at a checkpoint needs these to tell a limit that was lowered or reached from one that
 * had been so for days.
 */
#pragma once

#include "lib/model/checkpoint/saver.h"
#include "lib/model/model.h"

/* A checkpoint keeps the states of this many cgroups that hold no living process. */
#define PG_CHECKPOINT_EMPTY_CGROUPS 1024

typedef struct {
    uint64_t time_ns;
    Pagein__MemoryState note; /* Its cgroup ends with a zero byte. */
} PgTimedMemoryState;

/* A model and its copies share one of these. */
struct PgMemoryStates {
    GHashTable *latest;  /* PgTimedMemoryState, by its cgroup */
    GPtrArray *restored; /* These PgTimedMemoryStates came from the model's checkpoint. */
};

PgMemoryStates *pg_memory_states_new(void);
PgMemoryStates *pg_memory_states_ref(PgMemoryStates *states);
void pg_memory_states_unref(PgMemoryStates *states);

void pg_memory_states_apply(PgModel *model, const PgItem *item);
void pg_memory_states_save(PgSaver *saver, const PgModel *model);
