#include "viewer/data/memory/replay.h"

#include "lib/base/compare.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"
#include "viewer/data/session.h"

typedef enum {
    STOP_CENSUS,
    STOP_WASTE,
    STOP_BILL,
    STOP_COUNT
} Stop;

/* An observer sees a step for each item, so a PgInstant's `step_count` is a position. */
typedef struct {
    uint64_t position;
    uint64_t time_ns;
    uint64_t idle_ns;
    gboolean is_wanted;
} Goal;

typedef struct {
    PgModel *model;
    uint64_t position;
} Player;

typedef struct {
    uint64_t position;
    const PgForkCopy *entry;
    uint32_t page_count;
} LoggedCopy;

struct MemoryReplay {
    GPtrArray *checkpoint; /* These frames belong to the run. */
    Player head;
    PgPass *pass;
    PgWatch *watch;
    PgNames *source_names;
    GArray *copies;         /* LoggedCopy, in order */
    GArray *bill_positions; /* uint64_t. Each is the position just after a Bill note. */

    Player cursor;
    /* What was found at a stop is kept until the stop has another goal. */
    Goal reached[STOP_COUNT];
    PgCensus *censuses[STOP_BILL];
    PgBill *bill;
};

static void keep_log(void *data, const PgStep *step)
{
    MemoryReplay *replay = data;
    uint64_t position = replay->watch->residency->now.step_count;
    if (step->copied_pages && step->weight) {
        LoggedCopy copy = {position, pg_fork_copies_latest(replay->watch->copies),
                           step->copied_pages};
        g_array_append_val(replay->copies, copy);
    }
    if (pg_item_note(step->item, PG_NOTE(BILL)))
        g_array_append_val(replay->bill_positions, position);
}

static PgFilter *filter_of(const Session *session)
{
    if (!session->until_ns)
        return pg_filter_ref(session->filter);
    const GArray *spaces = session->filter ? session->filter->spaces : NULL;
    PgFilter *filter =
        spaces ? pg_filter_of_spaces((const uint32_t *)spaces->data, spaces->len) : pg_filter_new();
    filter->from = (PgMoment){NULL, TRUE, TRUE, session->from_ns};
    filter->until = (PgMoment){NULL, TRUE, TRUE, session->until_ns};
    return filter;
}

static PgModel *trusting_model_new(const Pagein__RunHeader *header)
{
    PgModel *model = pg_model_new(header);
    run_trust_replay(model);
    return model;
}

MemoryReplay *memory_replay_new(const Session *session)
{
    static const PgAnalysis log = {.observe = keep_log};
    g_autoptr(PgFilter) filter = filter_of(session);
    MemoryReplay *replay = g_new0(MemoryReplay, 1);
    replay->checkpoint = g_ptr_array_new();
    g_ptr_array_extend(replay->checkpoint, session->run->checkpoint, NULL, NULL);
    replay->head.model = trusting_model_new(session->run->head->header);
    replay->pass = pg_pass_new(replay->head.model, filter);
    replay->watch = pg_pass_add(replay->pass, &pg_watch_analysis);
    pg_watch_keep_history(replay->watch);
    pg_pass_join(replay->pass, &log, replay);
    replay->source_names = pg_names_new(replay->head.model);
    replay->copies = g_array_new(FALSE, FALSE, sizeof(LoggedCopy));
    replay->bill_positions = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return replay;
}

static void forget(MemoryReplay *replay, Stop stop)
{
    if (stop == STOP_BILL)
        g_clear_pointer(&replay->bill, pg_bill_free);
    else
        g_clear_pointer(&replay->censuses[stop], pg_census_free);
    replay->reached[stop] = (Goal){0};
}

void memory_replay_free(MemoryReplay *replay)
{
    for (Stop stop = 0; stop < STOP_COUNT; stop++)
        forget(replay, stop);
    g_clear_pointer(&replay->cursor.model, pg_model_free);
    g_array_unref(replay->bill_positions);
    g_array_unref(replay->copies);
    pg_names_free(replay->source_names);
    pg_pass_free(replay->pass);
    pg_model_free(replay->head.model);
    g_ptr_array_unref(replay->checkpoint);
    g_free(replay);
}

/* Plays on up to `end`, and returns whether it got there. Only the head has an observer. */
static gboolean play(MemoryReplay *replay, Player *player, uint64_t end,
                     const MemoryRequest *request)
{
    const PgObserver *observer = player == &replay->head ? &replay->pass->observer : NULL;
    for (guint i = 0; !player->model->past_checkpoints && i < replay->checkpoint->len; i++)
        pg_replay_frame(replay->checkpoint->pdata[i], player->model, NULL, NULL);
    player->model->past_checkpoints = TRUE;
    for (uint64_t first = player->position; player->position < end;) {
        g_autoptr(Items) items = history_fetch(request->run->history, player->position);
        if (!items || g_cancellable_is_cancelled(request->cancel))
            return FALSE;
        uint64_t skipped = player->position - items->position;
        uint64_t count = MIN(end - player->position, items->count - skipped);
        if (!pg_replay_items(&items->items[skipped], count, player->model, observer, NULL))
            return FALSE;
        player->position += count;
        if (observer)
            pg_history_pause(replay->watch->history);
        g_atomic_int_set(request->percent, (int)((player->position - first) * 100 / (end - first)));
    }
    return TRUE;
}

/* Returns the model at a position, or NULL if it cannot be reached. */
static const PgModel *model_at(MemoryReplay *replay, uint64_t position,
                               const MemoryRequest *request)
{
    Player *cursor = &replay->cursor;
    if (position == replay->head.position)
        return replay->head.model;
    if (!cursor->model || cursor->position > position) {
        g_clear_pointer(&cursor->model, pg_model_free);
        *cursor = (Player){trusting_model_new(replay->head.model->header), 0};
    }
    return play(replay, cursor, position, request) ? cursor->model : NULL;
}

static gboolean is_due(const MemoryReplay *replay, const Goal *goals, Stop stop)
{
    const Goal *goal = &goals[stop];
    const Goal *reached = &replay->reached[stop];
    return goal->is_wanted &&
           !(reached->is_wanted && reached->position == goal->position &&
             reached->time_ns == goal->time_ns && reached->idle_ns == goal->idle_ns);
}

/* Takes the stops in the order of the run, since the way back is through the run's start. */
static gboolean make_stops(MemoryReplay *replay, const Goal *goals, const MemoryRequest *request)
{
    for (;;) {
        Stop next = STOP_COUNT;
        for (Stop stop = 0; stop < STOP_COUNT; stop++)
            if (is_due(replay, goals, stop) &&
                (next == STOP_COUNT || goals[stop].position < goals[next].position))
                next = stop;
        if (next == STOP_COUNT)
            return TRUE;
        const Goal *goal = &goals[next];
        const PgModel *model = model_at(replay, goal->position, request);
        if (!model)
            return FALSE;
        forget(replay, next);
        replay->reached[next] = *goal;
        PgCensusQuery query = {replay->pass->filter, goal->time_ns,
                               goal->idle_ns ?: pg_watch_choose_idle_ns(model, goal->time_ns)};
        if (next == STOP_BILL)
            replay->bill = pg_bill_explain(model, replay->watch->book);
        else
            replay->censuses[next] = pg_census_take(model, replay->watch->book, &query);
    }
}

static void choose_goals(const MemoryReplay *replay, const MemoryRequest *request, Goal *goals)
{
    const MemoryQuestion *question = &request->question;
    const PgWatch *watch = replay->watch;
    const Pagein__RunHeader *header = replay->head.model->header;
    PgInstant instant = question->at == PG_AT_END ? watch->residency->end : watch->residency->peak;
    uint64_t bill_position =
        (question->at == PG_AT_END ? watch->latest_bill : watch->highest_bill).step_count;
    if (question->at == PG_AT_CHOSEN) {
        instant.time_ns = question->time_ns;
        instant.step_count =
            MIN(history_position_after(request->run->history, question->time_ns), request->end);
        const uint64_t *bills = (const uint64_t *)replay->bill_positions->data;
        guint count = PG_FIRST_WHERE(i, replay->bill_positions->len, bills[i] > instant.step_count);
        bill_position = count ? bills[count - 1] : 0;
    }
    PgInstant waste =
        question->at == PG_AT_PEAK ? pg_history_find_waste(watch->history) : (PgInstant){0};
    goals[STOP_CENSUS] = (Goal){instant.step_count, instant.time_ns, question->idle_ns, TRUE};
    goals[STOP_WASTE] = (Goal){waste.step_count, waste.time_ns, 0, waste.step_count > 0};
    goals[STOP_BILL] = (Goal){.position = bill_position,
                              .is_wanted = pg_run_holds(header, PG_FACT(BILL)) &&
                                           !pg_filter_chooses_processes(replay->pass->filter)};
}

/* Returns a new array of the PgForkCopy that had been made by a position. */
static GArray *list_copies(const MemoryReplay *replay, uint64_t position)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(PgForkCopy));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    const LoggedCopy *log = (const LoggedCopy *)replay->copies->data;
    for (guint i = 0; i < replay->copies->len && log[i].position <= position; i++) {
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, log[i].entry));
        if (!place) {
            PgForkCopy copy = *log[i].entry;
            copy.size_bytes = 0;
            place = g_array_append_val(list, copy)->len;
            g_hash_table_insert(places, (void *)log[i].entry, GUINT_TO_POINTER(place));
        }
        g_array_index(list, PgForkCopy, place - 1).size_bytes += (uint64_t)log[i].page_count
                                                                 << replay->head.model->page_shift;
    }
    return list;
}

MemoryReport *memory_replay_answer(MemoryReplay *replay, const MemoryRequest *request)
{
    const PgWatch *watch = replay->watch;
    if (!play(replay, &replay->head, request->end, request))
        return NULL;
    if (request->is_last && !replay->pass->is_finished)
        pg_pass_finish(replay->pass, NULL);
    Goal goals[STOP_COUNT];
    choose_goals(replay, request, goals);
    if (!make_stops(replay, goals, request))
        return NULL;

    g_autoptr(GArray) copies = request->question.at == PG_AT_CHOSEN
                                   ? list_copies(replay, goals[STOP_CENSUS].position)
                                   : pg_fork_copies_list(watch->copies);
    /* The kept census stays without the copies, since a live run adds to those. */
    PgCensus census = *replay->censuses[STOP_CENSUS];
    g_autoptr(GArray) rows = g_array_copy(census.rows);
    census.rows = rows;
    pg_fork_copies_add(copies, &census);
    const PgCensus *waste = goals[STOP_WASTE].is_wanted ? replay->censuses[STOP_WASTE] : NULL;
    PgMemoryAnswer answer = {.model = replay->head.model,
                             .peak = watch->residency->peak,
                             .end = watch->residency->end,
                             .kill = watch->kill,
                             .at = request->question.at,
                             .census = &census,
                             .waste = waste && pg_waste_stands_out(waste, &census) ? waste : NULL,
                             .teardown_ns = pg_history_find_teardown(watch->history, &census),
                             .copies = copies,
                             .curve =
                                 watch->distances ? pg_distances_curve(watch->distances) : NULL,
                             .bill = goals[STOP_BILL].is_wanted ? replay->bill : NULL,
                             .history = watch->history};
    return memory_report_new(&answer, &request->question, replay->source_names);
}
