/*
 * The input is plain BatchBody messages with "|||" between them; one that starts with 'C' is a part
 * of a checkpoint. They are played and analysed, and the model must survive a checkpoint of its
 * own.
 */
#include "lib/analysis/findings/findings.h"
#include "lib/analysis/huge/advice.h"
#include "lib/analysis/huge/area.h"
#include "lib/analysis/prefetch/needs.h"
#include "lib/analysis/summary/summary.h"
#include "lib/analysis/timeline/timeline.h"
#include "lib/model/checkpoint/checkpoint.h"
#include "lib/model/replay.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/model_text.h"

#define SEPARATOR "|||"

static gboolean play(const uint8_t *data, size_t size_bytes, PgModel *model,
                     const PgObserver *observer)
{
    size_t is_part = size_bytes && data[0] == 'C';
    Pagein__Batch batch = PAGEIN__BATCH__INIT;
    Pagein__Checkpoint part = PAGEIN__CHECKPOINT__INIT;
    part.body = batch.body = fuzz_store(data + is_part, size_bytes - is_part);
    part.part = model->restored_part_count;
    Pagein__Frame frame =
        is_part ? PG_FRAME_OF(CHECKPOINT, checkpoint, &part) : PG_FRAME_OF(BATCH, batch, &batch);
    pg_replay_frame(&frame, model, observer, NULL);
    g_free(batch.body.data);
    return pg_budget_check(model, NULL);
}

static void read_summary(const PgPass *pass, PgSummary *summary, PgOrder order)
{
    for (PgView view = 0; view < PG_VIEW_COUNT; view++)
        pg_rows_free(pg_summary_rows(summary, &(PgQuery){.view = view, .order = order}));
    g_array_unref(pg_summary_intervals(summary, NULL));
    pg_summary_latencies(summary, NULL);
    uint64_t start_time_ns;
    uint64_t end_time_ns;
    pg_pass_span(pass, &start_time_ns, &end_time_ns);
    g_assert(start_time_ns <= end_time_ns);
}

static void check_checkpoint(PgModel *model)
{
    g_autoptr(GPtrArray) parts =
        pg_checkpoint_save(model, &(Pagein__Checkpoint){.batch_count = 1}, NULL);
    if (!parts)
        return;
    g_autoptr(PgModel) restored = pg_model_new(model->header);
    for (guint i = 0; i < parts->len; i++) {
        size_t size_bytes;
        const uint8_t *data = g_bytes_get_data(parts->pdata[i], &size_bytes);
        g_autoptr(Pagein__Frame) frame = pg_frame_decode(data, size_bytes, NULL);
        g_assert(pg_replay_frame(frame, restored, NULL, NULL));
    }
    /* A forged checkpoint can say what no run leads to, and a long history is cut. */
    if (model->restored_part_count || restored->omitted_process_count ||
        model->used_bytes > (1 << 18))
        return;
    g_autofree char *got = model_text(restored);
    g_autofree char *wanted = model_text(model);
    g_assert_cmpstr(got, ==, wanted);
}

static void check_advice(const PgHugeAdvice *advice)
{
    g_autoptr(GPtrArray) areas = pg_huge_advice_areas(advice);
    for (guint i = 0; i < areas->len; i++) {
        const PgHugeArea *area = areas->pdata[i];
        g_assert(area->pages.now <= area->pages.peak && area->huge_page_ins <= area->page_ins);
    }
}

static void check_plan(PgNeeds *run)
{
    g_autoptr(PgNeeds) all = pg_needs_new();
    g_auto(PgFetchPlan) plan = {0};
    if (pg_needs_unite(all, run, NULL))
        pg_needs_make_plan(all, (PgFetchStyle){0}, &plan);
    for (size_t i = 0; i < plan.range_count; i++)
        g_assert(plan.ranges[i].start < plan.ranges[i].end && plan.ranges[i].end <= INT64_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.interval_instructions = 100;
    header.producer =
        size_bytes % 3 ? PAGEIN__PRODUCER__PRODUCER_VALGRIND : PAGEIN__PRODUCER__PRODUCER_EBPF;
    g_autoptr(PgModel) model = pg_model_new(&header);
    fuzz_shrink_budget(model);
    g_autoptr(PgFilter) filter = pg_filter_new();
    filter->until.mark = g_strdup(size_bytes % 2 ? "ready" : NULL);
    g_autoptr(PgPass) pass = pg_pass_new(model, filter);
    PgSummary *summary = pg_pass_add(pass, &pg_summary_analysis);
    PgInquiry *inquiry = pg_pass_add(pass, &pg_findings_analysis);
    const PgLevels *levels = pg_pass_add(pass, &pg_timeline_analysis);
    const PgHugeAdvice *advice = pg_pass_add(pass, &pg_huge_advice_analysis);
    PgNeeds *needs = pg_pass_add(pass, &pg_needs_analysis);

    for (size_t done = 0; done < size_bytes;) {
        const uint8_t *next = memmem(data + done, size_bytes - done, SEPARATOR, strlen(SEPARATOR));
        size_t end = next ? (size_t)(next - data) : size_bytes;
        if (!play(data + done, end - done, model, &pass->observer))
            return 0;
        done = end + strlen(SEPARATOR);
    }
    g_free(pg_model_describe_losses(model));
    read_summary(pass, summary, size_bytes % (PG_ORDER_PLACE + 1));
    pg_findings_free(pg_inquiry_findings(inquiry));
    pg_timeline_free(pg_levels_timeline(levels, size_bytes % 2, 3));
    check_advice(advice);
    check_plan(needs);
    check_checkpoint(model);
    return 0;
}
