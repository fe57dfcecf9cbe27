#include "lib/analysis/memory/study.h"

#include "lib/base/error.h"
#include "lib/base/quantity.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"
#include "lib/recording/frame.h"
#include "lib/recording/long_run.h"

/* Freed and pinned memory at another moment is worth telling if it is this many times as much. */
#define WASTE_FACTOR 2

/* The second replay stops for each of these. */
typedef enum {
    STOP_CENSUS,
    STOP_WASTE,
    STOP_BILL,
    STOP_COUNT
} Stop;

struct PgStudy {
    const PgPass *pass;
    const PgStudyRequest *request;
    PgWatch *watch;
    GPtrArray *frames;    /* Pagein__Frame */
    gboolean has_reached; /* The replay has reached the request's `at`. */
    PgInstant stops[STOP_COUNT];
    unsigned awaited_stops; /* This has a bit for each Stop. */
    uint64_t step_count;
    PgModel *model; /* This is the model of the second replay. */

    PgCensus *censuses[STOP_BILL];
    GArray *copies;
    PgBill *bill;
    PgMemoryAnswer answer;
};

static void observe(void *data, const PgStep *step)
{
    PgStudy *study = data;
    const PgMoment *at = &study->request->at;
    uint64_t time_ns;
    if (study->has_reached || !pg_pass_reaches(study->pass, at, step->item, &time_ns))
        return;
    study->has_reached = TRUE;
    study->stops[STOP_CENSUS] = study->watch->residency->before;
    study->stops[STOP_CENSUS].time_ns = time_ns;
    study->stops[STOP_BILL] = study->watch->latest_bill;
    study->copies = pg_fork_copies_list(study->watch->copies);
}

static gboolean keep_frame(void *data, const Pagein__Frame *frame)
{
    PgStudy *study = data;
    if (frame->body_case == PG_FRAME(BATCH) || frame->body_case == PG_FRAME(CHECKPOINT))
        g_ptr_array_add(study->frames, pg_frame_copy(frame));
    return TRUE;
}

static void free_study(void *data)
{
    PgStudy *study = data;
    g_ptr_array_unref(study->frames);
    g_clear_pointer(&study->censuses[STOP_CENSUS], pg_census_free);
    g_clear_pointer(&study->censuses[STOP_WASTE], pg_census_free);
    g_clear_pointer(&study->copies, g_array_unref);
    g_clear_pointer(&study->bill, pg_bill_free);
    g_free(study);
}

PgStudy *pg_study_add(PgPass *pass, const PgStudyRequest *request)
{
    static const PgAnalysis analysis = {
        .observe = observe, .frame = keep_frame, .free = free_study};
    PgStudy *study = g_new0(PgStudy, 1);
    study->pass = pass;
    study->request = request;
    study->watch = pg_pass_add(pass, &pg_watch_analysis);
    study->frames = g_ptr_array_new_with_free_func((GDestroyNotify)pg_frame_free);
    if (request->wants_history)
        pg_watch_keep_history(study->watch);
    pg_pass_join(pass, &analysis, study);
    return study;
}

static void make_stops(PgStudy *study)
{
    for (Stop stop = 0; stop < STOP_COUNT; stop++) {
        const PgInstant *instant = &study->stops[stop];
        if (!(study->awaited_stops >> stop & 1) || instant->step_count != study->step_count)
            continue;
        study->awaited_stops &= ~(1u << stop);
        PgCensusQuery query = {study->pass->filter, instant->time_ns,
                               study->request->idle_ns
                                   ?: pg_watch_choose_idle_ns(study->model, instant->time_ns)};
        if (stop == STOP_BILL)
            study->bill = pg_bill_explain(study->model, study->watch->book);
        else
            study->censuses[stop] = pg_census_take(study->model, study->watch->book, &query);
    }
}

static void count_step(void *data, const PgStep *step G_GNUC_UNUSED)
{
    PgStudy *study = data;
    study->step_count++;
    if (study->awaited_stops)
        make_stops(study);
}

/* The first replay has said what is wrong with the frames, so this one only has to do the same. */
static void replay_again(PgStudy *study)
{
    study->model = pg_model_new(study->pass->model->header);
    PgObserver observer = {.step = count_step, .data = study};
    for (guint i = 0; study->awaited_stops && i < study->frames->len; i++) {
        const Pagein__Frame *frame = study->frames->pdata[i];
        if (frame->body_case == PG_FRAME(BATCH))
            make_stops(study);
        pg_replay_frame(frame, study->model, &observer, NULL);
    }
    make_stops(study);
    g_clear_pointer(&study->model, pg_model_free);
}

static gboolean fail_for_time(const PgStudy *study, const char *place, uint64_t time_ns,
                              GError **error)
{
    const PgModel *model = study->pass->model;
    g_autofree char *time = pg_model_shows_dates(model)
                                ? pg_run_format_date(model->header, time_ns)
                                : pg_format_time(time_ns - model->header->start_time_ns);
    return pg_fail(error, PG_ERROR_FAILED,
                   "--at lies %s, at %s; give another time, or one of `--at peak` and `--at end`",
                   place, time);
}

static gboolean choose_instant(PgStudy *study, GError **error)
{
    const PgModel *model = study->pass->model;
    const PgMoment *at = &study->request->at;
    PgMemoryAnswer *answer = &study->answer;
    if (study->has_reached) {
        answer->at = PG_AT_CHOSEN;
        return study->stops[STOP_CENSUS].time_ns >= model->restored_time_ns ||
               fail_for_time(study, "before the oldest part that the collector keeps",
                             model->restored_time_ns, error);
    }
    if (at->is_time)
        return fail_for_time(study, "after the run's end", model->time_ns, error);
    answer->at = g_strcmp0(at->mark, "end") == 0 ? PG_AT_END : PG_AT_PEAK;
    if (at->mark && answer->at == PG_AT_PEAK && !g_str_equal(at->mark, "peak"))
        return pg_fail_for_mark(model, at->mark, NULL, error);
    study->stops[STOP_CENSUS] = answer->at == PG_AT_END ? answer->end : answer->peak;
    study->stops[STOP_BILL] =
        answer->at == PG_AT_END ? study->watch->latest_bill : study->watch->highest_bill;
    study->copies = pg_fork_copies_list(study->watch->copies);
    return TRUE;
}

static uint64_t waste_bytes(const PgCensus *census)
{
    return census->bytes[PG_AMOUNT_FREED] + census->bytes[PG_AMOUNT_PINNED];
}

gboolean pg_waste_stands_out(const PgCensus *waste, const PgCensus *census)
{
    return waste_bytes(waste) > WASTE_FACTOR * waste_bytes(census);
}

const PgMemoryAnswer *pg_study_answer(PgStudy *study, GError **error)
{
    const PgWatch *watch = study->watch;
    const PgFilter *filter = study->pass->filter;
    PgMemoryAnswer *answer = &study->answer;
    *answer =
        (PgMemoryAnswer){.model = study->pass->model,
                         .peak = watch->residency->peak,
                         .end = watch->residency->end,
                         .kill = watch->kill,
                         .curve = watch->distances ? pg_distances_curve(watch->distances) : NULL,
                         .history = study->request->wants_history ? watch->history : NULL};
    if (!choose_instant(study, error))
        return NULL;
    if (watch->history && !study->has_reached && !study->request->at.mark)
        study->stops[STOP_WASTE] = pg_history_find_waste(watch->history);
    gboolean has_bill = pg_run_holds(answer->model->header, PG_FACT(BILL)) &&
                        !pg_filter_chooses_processes(filter) && !(filter && filter->mappings);
    study->awaited_stops = 1u << STOP_CENSUS |
                           (study->stops[STOP_WASTE].step_count > 0) << STOP_WASTE |
                           has_bill << STOP_BILL;
    replay_again(study);
    PgCensus *census = study->censuses[STOP_CENSUS];
    if (!census) {
        pg_fail(error, PG_ERROR_LIMIT,
                "the run could not be replayed a second time; set PAGEIN_MEMORY_LIMIT, in MiB");
        return NULL;
    }
    pg_fork_copies_add(study->copies, census);
    const PgCensus *waste = study->censuses[STOP_WASTE];
    answer->census = census;
    answer->waste = waste && pg_waste_stands_out(waste, census) ? waste : NULL;
    answer->teardown_ns = pg_history_find_teardown(watch->history, census);
    answer->copies = study->copies;
    answer->bill = study->bill;
    return answer;
}
