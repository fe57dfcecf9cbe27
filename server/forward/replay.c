#include "server/forward/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/model/apply.h"
#include "lib/model/budget.h"
#include "lib/model/replay.h"
#include "lib/recording/facts.h"
#include "lib/symbols/demangle.h"

#define MODEL_LIMIT_BYTES (UINT64_C(2) << 30)

/* A site, as the model's own pointers, which are cheap to compare. */
typedef struct {
    const PgProcess *process;
    const PgMapping *mapping;
    const PgMapping *code;
    const PgSymbol *function;
    /* In a counted run, these stand in for a `mapping` and a `function` that it does not know. */
    const char *counted_file;
    const char *counted_function;
} Place;

/* Faults come in bursts, from one instruction and in one region. */
typedef struct {
    Site *site; /* NULL if no burst is remembered */
    const PgProcess *process;
    uint64_t ip;
    uint64_t start;
    uint64_t end;
} Burst;

struct Replay {
    uint64_t run;
    PgModel *model;
    gboolean is_spent;  /* the model is past its budget, and the log says so */
    GHashTable *places; /* the rows' Site, by Place */
    Burst burst;

    /* These are for the batch that is being forwarded. */
    Rows *rows;
    uint64_t event_number;
};

static guint place_hash(const void *data)
{
    const Place *place = data;
    uint64_t sum = (uintptr_t)place->mapping + 3 * (uintptr_t)place->function +
                   5 * (uintptr_t)place->code + 7 * (uintptr_t)place->process;
    return sum * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static gboolean place_equal(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(Place)) == 0;
}

Replay *replay_new(uint64_t run, const Pagein__RunHeader *header)
{
    Replay *replay = g_new0(Replay, 1);
    replay->run = run;
    replay->model = pg_model_new(header);
    replay->model->keeps_only_names = TRUE;
    if (!replay->model->trusting)
        replay->model->limit_bytes = MODEL_LIMIT_BYTES;
    replay->places = g_hash_table_new_full(place_hash, place_equal, g_free, NULL);
    return replay;
}

void replay_free(Replay *replay)
{
    g_hash_table_unref(replay->places);
    pg_model_free(replay->model);
    g_free(replay);
}

const PgModel *replay_model(const Replay *replay)
{
    return replay->model;
}

void replay_forget_rows(Replay *replay)
{
    g_hash_table_remove_all(replay->places);
    replay->burst.site = NULL;
}

/* Plays a frame into the model. Returns FALSE if the frame cannot be decoded. */
static gboolean play(Replay *replay, const Pagein__Frame *frame,
                     void (*on_step)(void *, const PgStep *))
{
    gboolean played =
        pg_replay_frame(frame, replay->model, &(PgObserver){.step = on_step, .data = replay}, NULL);
    g_autoptr(GError) error = NULL;
    if (replay->model->is_overdrawn && !replay->is_spent &&
        !pg_budget_check(replay->model, &error)) {
        replay->is_spent = TRUE;
        pg_say("run %" PRIu64 " is forwarded with no new names from here on: %s", replay->run,
               error->message);
    }
    return played;
}

void replay_recall(Replay *replay, const Pagein__Frame *frame)
{
    play(replay, frame, NULL);
    replay_forget_rows(replay);
}

static Site *site_at(Replay *replay, const Place *place, Rows *rows)
{
    Site *site = g_hash_table_lookup(replay->places, place);
    if (site)
        return site;
    const PgProcess *process = place->process;
    g_autofree char *function = place->function ? pg_demangle(place->function->name) : NULL;
    SiteNames names = {.program = process && process->command[0] ? pg_process_name(process) : "",
                       .file = place->mapping ? pg_mapping_name(place->mapping) : place->counted_file ?: "",
                       .function = function ?: place->counted_function ?: "",
                       .object = place->code ? pg_mapping_name(place->code) : ""};
    site = rows_site(rows, &names);
    g_hash_table_insert(replay->places, g_memdup2(place, sizeof *place), site);
    return site;
}

static Site *counted_site_of(Replay *replay, const PgStep *step)
{
    const PgItem *item = step->item;
    uint64_t ip = pg_step_trigger(step).ip;
    Place place = {.process = step->process, .mapping = pg_step_mapping(step)};
    place.code = step->process && ip ? pg_process_mapping(step->process, ip) : NULL;
    place.function = pg_mapping_find_symbol(place.code, PG_SYMBOL_FUNCTION, ip);
    const PgFile *file =
        item->kind == PG_KIND(MAJOR) ? pg_model_file(step->model, item->event.file) : NULL;
    if (item->event.count || pg_is_unplaced_swap_out(step->model, item))
        place.counted_file = file ? file->path : PG_COUNTED_NAME;
    if (!ip && item->kind != PG_KIND(SWAP_OUT))
        place.counted_function = PG_NOT_SAMPLED_NAME;
    return site_at(replay, &place, replay->rows);
}

static Site *site_of(Replay *replay, const PgStep *step)
{
    const PgProcess *process = step->process;
    Place place = {.process = process};
    uint64_t address = step->item->event.address;
    uint64_t ip = pg_step_trigger(step).ip;
    Burst *burst = &replay->burst;
    if (burst->site && burst->process == process && burst->ip == ip && address >= burst->start &&
        address < burst->end)
        return burst->site;

    const PgRegion *region = process ? pg_address_space_find(process->mappings, address) : NULL;
    place.mapping = region ? region->mapping : NULL;

    place.code = process && ip ? pg_process_mapping(process, ip) : NULL;
    place.function = pg_mapping_find_symbol(place.code, PG_SYMBOL_FUNCTION, ip);
    Site *site = site_at(replay, &place, replay->rows);
    if (region)
        *burst = (Burst){site, process, ip, region->start, region->end};
    return site;
}

static void count_lost(const Replay *replay, uint64_t event_count, Rows *rows)
{
    if (event_count)
        rows_counts(rows, rows_site(rows, &no_names), replay->model->time_ns)->lost += event_count;
}

/* Adds an event to the counts, and returns its site's id, or 0 if the event is not counted. */
static uint64_t count(Replay *replay, const PgStep *step)
{
    const PgItem *item = step->item;
    /* The tables have no sum for a fault that may be minor or major, so it counts as lost. */
    if (item->kind == PG_KIND(MINOR) && pg_run_has_unsorted_faults(replay->model->header)) {
        count_lost(replay, step->weight, replay->rows);
        return 0;
    }
    gboolean is_counted = pg_run_is_counted(replay->model->header);
    if ((!item->space && !is_counted) || !step->weight ||
        !pg_kind_is(item->kind, PG_IS_PAGE_IN | PG_IS_SWAP))
        return 0;
    Site *site = is_counted ? counted_site_of(replay, step) : site_of(replay, step);
    pg_counts_add_event(&rows_counts(replay->rows, site, item->time_ns)->events, item,
                        step->weight);
    return site_id(site);
}

static void forward_step(void *data, const PgStep *step)
{
    Replay *replay = data;
    const PgItem *item = step->item;
    if (step->changes)
        replay->burst.site = NULL;
    if (step->changes & PG_CHANGED_NAMES)
        replay_forget_rows(replay);
    /*
     * A loss of unknown size counts as one event, which is the least that it can be. Losses of
     * known size are already summed in the batch's `lost_count`.
     */
    if (pg_item_note(item, PG_NOTE(LOSS)))
        count_lost(replay, item->note->loss->count == 0, replay->rows);
    if (pg_kind_is_event(item->kind))
        rows_add_event(replay->rows, item, ++replay->event_number,
                       step->process ? step->process->pid : 0, count(replay, step));
}

void replay_skip(Replay *replay, uint64_t event_count, Rows *rows, Progress *progress)
{
    count_lost(replay, event_count - MIN(progress->event_count, event_count), rows);
    progress->event_count = MAX(progress->event_count, event_count);
}

void replay_forward(Replay *replay, const Pagein__Batch *batch, Rows *rows, Progress *progress)
{
    replay_skip(replay, batch->events_before, rows, progress);
    replay->rows = rows;
    replay->event_number = batch->events_before;
    gboolean played =
        play(replay, &PG_FRAME_OF(BATCH, batch, (Pagein__Batch *)batch), forward_step);
    count_lost(replay, batch->lost_count + (played ? 0 : batch->event_count), rows);
    progress->batch_count = batch->number;
    progress->event_count = batch->events_before + batch->event_count;
}
