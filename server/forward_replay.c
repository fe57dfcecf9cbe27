#include "forward_replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "model/budget.h"
#include "model/restore.h"
#include "stream/batch_reader.h"
#include "stream/error.h"
#include "stream/facts.h"
#include "symbols/demangle.h"

#define MODEL_LIMIT_BYTES (UINT64_C(2) << 30)
#define REMEMBERED_SPACES 64
#define SAVED(name) PAGEIN__SAVED_STATE__BODY_##name

/* A site, as the model's own pointers, which are cheap to compare. */
typedef struct {
    const PgProcess *process;
    const PgMapping *mapping;
    const PgMapping *code;
    const PgSymbol *function;
} Place;

typedef struct {
    uint32_t space;
    uint64_t address;
    uint64_t ip;
} Fault;

/* Faults come in bursts, from one instruction and in one region. */
typedef struct {
    Site *site; /* NULL: none is remembered */
    const PgProcess *process;
    uint64_t ip;
    uint64_t start;
    uint64_t end;
} Burst;

struct Replay {
    uint64_t run;
    PgModel *model;
    gboolean spent;     /* the model is past its budget, and learns no more */
    GHashTable *places; /* the rows' Site, by Place */
    Burst burst;
    Fault latest_faults[REMEMBERED_SPACES];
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

static gboolean holds_mappings(const Pagein__Note *note)
{
    return note->body_case == PG_NOTE(SAVED_STATE) &&
           (note->saved_state->body_case == SAVED(PAST_MAPPING) ||
            note->saved_state->body_case == SAVED(REGIONS));
}

static gboolean renames(const PgModel *model, const PgItem *item)
{
    const Pagein__Note *note = item->note;
    return (note->body_case == PG_NOTE(PROCESS_START) && pg_model_process(model, item->space)) ||
           (note->body_case == PG_NOTE(FILE) && pg_model_file(model, note->file->id));
}

static void apply(Replay *replay, const PgItem *item, gboolean restoring)
{
    replay->model->time_ns = MAX(replay->model->time_ns, item->time_ns);
    if (pg_kind_is_fault(item->kind))
        replay->latest_faults[item->space % REMEMBERED_SPACES] =
            (Fault){item->space, item->event.address, item->event.ip};
    if (item->kind != PG_KIND(NOTE) || replay->spent)
        return;
    const Pagein__Note *note = item->note;
    if (note->body_case == PG_NOTE(STACK) || note->body_case == PG_NOTE(MARK))
        return;
    replay->burst.site = NULL;
    if (renames(replay->model, item))
        replay_forget_rows(replay);
    g_autoptr(GError) error = NULL;
    if (pg_model_apply(replay->model, item, &error) &&
        (!restoring || !holds_mappings(note) || pg_restore_state(replay->model, item, &error)))
        return;
    replay->spent = TRUE;
    pg_say("run %" PRIu64 " is forwarded with no new names from here on: %s", replay->run,
           error->message);
}

static PgBatchReader *open_body(Replay *replay, ProtobufCBinaryData body, GError **error)
{
    pg_budget_add_input(replay->model, body);
    return pg_batch_reader_new(body, error);
}

void replay_recall(Replay *replay, const Pagein__Frame *frame)
{
    gboolean restoring = frame->body_case == PG_FRAME(CHECKPOINT);
    g_autoptr(PgBatchReader) reader =
        open_body(replay, restoring ? frame->checkpoint->body : frame->batch->body, NULL);
    for (PgItem item; reader && pg_batch_reader_next(reader, &item);)
        apply(replay, &item, restoring);
}

/* A swap-in follows its fault, which knows the code. A swap-out is no function's doing. */
static uint64_t cause_of(const Replay *replay, const PgItem *item)
{
    const Fault *fault = &replay->latest_faults[item->space % REMEMBERED_SPACES];
    unsigned shift = replay->model->page_shift;
    if (item->kind == PG_KIND(SWAP_IN) && fault->space == item->space &&
        (fault->address >> shift) - (item->event.address >> shift) <= item->event.extra_pages)
        return fault->ip;
    return item->kind == PG_KIND(SWAP_OUT) ? 0 : item->event.ip;
}

static Site *site_at(Replay *replay, const Place *place, Rows *rows)
{
    Site *site = g_hash_table_lookup(replay->places, place);
    if (site)
        return site;
    const PgProcess *process = place->process;
    g_autofree char *function = place->function ? pg_demangle(place->function->name) : NULL;
    SiteNames names = {.program = process && process->command[0] ? pg_process_name(process) : "",
                       .file = place->mapping ? pg_mapping_name(place->mapping) : "",
                       .function = function ? function : "",
                       .object = place->code ? pg_mapping_name(place->code) : ""};
    site = rows_site(rows, &names);
    g_hash_table_insert(replay->places, g_memdup2(place, sizeof *place), site);
    return site;
}

/* NULL for a page that is there only because of Valgrind. */
static Site *site_of(Replay *replay, const PgProcess *process, const PgItem *item, Rows *rows)
{
    Place place = {.process = process};
    uint64_t address = item->event.address;
    uint64_t ip = cause_of(replay, item);
    Burst *burst = &replay->burst;
    if (burst->site && burst->process == process && burst->ip == ip && address >= burst->start &&
        address < burst->end)
        return burst->site;

    const PgRegion *region = process ? pg_address_space_find(process->mappings, address) : NULL;
    place.mapping = region ? region->mapping : NULL;
    if (place.mapping && place.mapping->valgrind)
        return NULL;
    place.code = process && ip ? pg_process_mapping(process, ip) : NULL;
    place.function = pg_mapping_find_symbol(place.code, PG_SYMBOL_FUNCTION, ip);
    Site *site = site_at(replay, &place, rows);
    if (region)
        *burst = (Burst){site, process, ip, region->start, region->end};
    return site;
}

static void count_lost(const Replay *replay, uint64_t event_count, Rows *rows)
{
    if (event_count)
        rows_counts(rows, rows_site(rows, &no_names), replay->model->time_ns)->lost += event_count;
}

/* Returns the event's site, or 0 if it is not one that is counted. */
static uint64_t count(Replay *replay, const PgProcess *process, const PgItem *item, Rows *rows)
{
    /* The tables have no sum for a fault that may be minor or major, so answers lack it. */
    if (item->kind == PG_KIND(MINOR) && pg_run_has_unsorted_faults(replay->model->header)) {
        count_lost(replay, 1, rows);
        return 0;
    }
    gboolean is_counted = item->space && pg_kind_is(item->kind, PG_IS_PAGE_IN | PG_IS_SWAP);
    Site *site = is_counted ? site_of(replay, process, item, rows) : NULL;
    if (!site)
        return 0;
    pg_counts_add_event(&rows_counts(rows, site, item->time_ns)->events, item, 1);
    return site_id(site);
}

void replay_skip(Replay *replay, uint64_t event_count, Rows *rows, Progress *progress)
{
    count_lost(replay, event_count - MIN(progress->event_count, event_count), rows);
    progress->event_count = MAX(progress->event_count, event_count);
}

void replay_forward(Replay *replay, const Pagein__Batch *batch, Rows *rows, Progress *progress)
{
    replay_skip(replay, batch->events_before, rows, progress);
    g_autoptr(GError) damage = NULL;
    g_autoptr(PgBatchReader) reader = open_body(replay, batch->body, &damage);
    uint64_t number = batch->events_before;
    for (PgItem item; reader && pg_batch_reader_next(reader, &item);) {
        apply(replay, &item, FALSE);
        /* A loss of unknown size is at least one event. The batch has the sum of the others. */
        if (item.kind == PG_KIND(NOTE) && item.note->body_case == PG_NOTE(LOSS))
            count_lost(replay, item.note->loss->count == 0, rows);
        if (!pg_kind_is_event(item.kind))
            continue;
        const PgProcess *process = pg_model_process(replay->model, item.space);
        rows_add_event(rows, &item, ++number, process ? process->pid : 0,
                       count(replay, process, &item, rows));
    }
    count_lost(replay, batch->lost_count + (damage ? batch->event_count : 0), rows);
    progress->batch_count = batch->number;
    progress->event_count = batch->events_before + batch->event_count;
}
