/* The state of a run after the items applied so far. Every report and picture is made from it. */
#pragma once

#include "lib/model/memory.h"
#include "lib/model/step.h"
#include "lib/recording/facts.h"
#include "lib/recording/stack.h"

/*
 * `limit_bytes` is this unless PAGEIN_MEMORY_LIMIT is set. budget.h has the limits that depend on
 * the size of the input.
 */
#define PG_MODEL_DEFAULT_LIMIT_BYTES (UINT64_C(8) << 30)

/* A mark or a loss: something that happened at one point of the run. */
typedef struct {
    char *text; /* the mark's name, or the loss's cause */
    uint32_t space;
    uint64_t time_ns;
    uint64_t events_before;
    uint64_t instructions; /* Only a mark has this count. */
    uint64_t lost_count;   /* Only a loss has this count. It is 0 if it cannot be known. */
    uint64_t from_ns;      /* A loss happened between this time and `time_ns`. */
} PgMilestone;

/* What a counted run keeps whole as a rule, but could only count, since it came too fast. */
typedef struct {
    uint64_t major_faults;
    uint64_t pages; /* These went to swap, or came into the page cache or left it. */
    uint64_t stalls;
    uint64_t first_ns; /* These are the times of the first and the last such count, or else 0. */
    uint64_t last_ns;
} PgStorms;

typedef struct PgMakers PgMakers;             /* See makers.h. */
typedef struct PgMemoryStates PgMemoryStates; /* See checkpoint/memory_states.h. */

/* Read the fields freely, but not while another thread applies items. */
typedef struct PgModel {
    const Pagein__RunHeader *header;
    unsigned page_shift;
    uint64_t limit_bytes;
    uint64_t used_bytes;    /* This is an estimate of the model's memory. */
    int64_t observer_bytes; /* The tables of the replay's observer have grown by this much. */
    uint64_t step_count;    /* The work done is about one step for each page or region visited. */
    uint64_t input_bytes;   /* This is the size of the frames that have been replayed. */
    gboolean trusting;      /* Only `limit_bytes` holds, however small the input is. */
    gboolean is_overdrawn;  /* Some work was left undone, since it would have passed the budget. */
    gboolean is_unsettled;  /* pg_model_settle() may have something to do. */

    /*
     * Set this for a model that is cheap to keep. It has the processes, files, symbols and
     * mappings, but no pages, stacks or marks. Past its budget it never fails: it becomes
     * overdrawn, and learns no more.
     */
    gboolean keeps_only_names;

    PgStep step;                /* What the latest item did. */
    const PgObserver *observer; /* It is set only while a replay plays items. */

    uint64_t time_ns;          /* This is the latest time of any item so far. */
    uint64_t previous_time_ns; /* This is what `time_ns` was before the latest item. */
    uint64_t event_count;
    uint64_t events_by_kind[PG_KIND_COUNT];
    uint64_t totals[PG_KIND_COUNT]; /* Each is a sum of pg_event_amount(), as in reports. */
    uint64_t lost_count;
    /* `loss_count` counts the Loss notes. After a checkpoint, `losses` may hold fewer than that. */
    uint64_t loss_count;
    uint64_t uncounted_loss_count; /* This many Loss notes could not say how much was lost. */
    uint64_t untimed_major_count;  /* A counted run has these major faults, which had no trap. */
    uint64_t untimed_minor_count;  /* It has no cause and no time for these minor ones. */
    PgStorms storms; /* Those before the replay's checkpoint are left out, as their events are. */

    /*
     * The next four are 0 unless the replay began at a checkpoint. No observer has seen the events
     * that were restored from it.
     */
    uint64_t restored_event_count;
    uint64_t restored_time_ns;
    uint64_t omitted_process_count; /* These ended long before it, and are not in `processes`. */
    uint32_t restored_part_count;
    gboolean past_checkpoints; /* The model has its state, so any further checkpoint is skipped. */

    /* A reader that knows beforehand how far the run goes may set these two. */
    uint64_t last_time_ns;
    gboolean has_unread_end; /* The replay stopped before that time, so a process may have ended. */

    GPtrArray *processes; /* PgProcess, in the order of their start */
    GHashTable *files;    /* PgFile, by id */
    GHashTable *stacks;   /* PgStack, by id */
    GArray *marks;        /* PgMilestone */
    GArray *losses;       /* PgMilestone */
    PgMemory memory;
    PgMakers *makers;
    PgMemoryStates *memory_states;
    Pagein__Bill bill; /* This is the latest Bill note. Its `cgroup` is empty until one has come. */
    uint64_t heap_change_count; /* HeapPages notes have named this many pages in all. */

    uint32_t map_maker; /* The new pages of the present KIND_MAP event get this maker. */
    Pagein__Frame *header_frame;
    GHashTable *processes_by_space;
    PgProcess *recent_processes[64]; /* by the low bits of their space */
} PgModel;

/*
 * Each returns the process, file or stack with this id, or NULL if the run has not mentioned the
 * id. The result lasts as long as the model.
 */
const PgProcess *pg_model_process(const PgModel *model, uint32_t space);
const PgFile *pg_model_file(const PgModel *model, uint32_t id);
const PgStack *pg_model_stack(const PgModel *model, uint32_t id);

/* Returns the cell of a frame, or NULL if the run has not mentioned any frame near it. */
static inline const PgCell *pg_model_frame(const PgModel *model, uint64_t frame)
{
    return frame && model->memory.frames.table ? pg_table_peek(model->memory.frames.table, frame)
                                               : NULL;
}

/*
 * Returns a time in milliseconds, which count from 1 at the run's start. They wrap around after 49
 * days, so compare only their differences.
 */
static inline uint32_t pg_model_ms(const PgModel *model, uint64_t time_ns)
{
    return (time_ns - MIN(model->header->start_time_ns, time_ns)) / 1000000 + 1;
}

/* Returns the time that the run has reached, even if the replay stopped before it. */
static inline uint64_t pg_model_end_ns(const PgModel *model)
{
    return model->has_unread_end ? model->last_time_ns : model->time_ns;
}

/* Tells whether the run's moments are shown as times of day, as those of a long run are. */
gboolean pg_model_shows_dates(const PgModel *model);

/* Does as pg_process_describe_end(), but returns NULL if the process's end was not read. */
char *pg_model_describe_end(const PgModel *model, const PgProcess *process);

/* Tells whether the run gives the cgroup of any process. */
gboolean pg_model_knows_cgroups(const PgModel *model);

/*
 * Returns how many of a process's pages are resident, or touched if that is all that the run says.
 * Pages that it shares are included. An ended process has those that it had last.
 */
static inline uint64_t pg_model_held_pages(const PgModel *model, const PgProcess *process)
{
    return process->pages_by_state[PG_PAGE_RESIDENT] + process->pages_by_state[PG_PAGE_TOUCHED] +
           (process->resident_bytes >> model->page_shift);
}

/* Returns the part of `used_bytes` that is frames, slots and the pages of living processes. */
uint64_t pg_model_live_page_bytes(const PgModel *model);

/* Returns a new sentence on what the run lost while it was recorded, or NULL if it lost nothing. */
char *pg_model_describe_losses(const PgModel *model);

/*
 * Returns the access that explains a page event. A swap-in is explained by the fault just before
 * it, which knows the code and the exact byte. No code causes a swap-out, so its result has only an
 * address. Any other event explains itself.
 */
PgTrigger pg_step_trigger(const PgStep *step);

/* A counted run does not say when a mapping ends, so it cannot place a swap-out in one. */
static inline gboolean pg_is_unplaced_swap_out(const PgModel *model, const PgItem *item)
{
    return item->kind == PG_KIND(SWAP_OUT) && pg_run_is_counted(model->header);
}

/* Returns the mapping in which a page event's address lies, or NULL if none is known. */
const PgMapping *pg_step_mapping(const PgStep *step);
