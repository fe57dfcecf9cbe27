#include "viewer/data/process_rows.h"

#include <string.h>

#include "lib/base/compare.h"
#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"

#define RATE_WINDOW_NS 1e9
#define FEW_ABSENT 12   /* Up to this many ended processes are listed without being asked for. */
#define MAX_ABSENT 1000 /* Only this many ended processes are ever listed. */
#define NOTABLE_SHARE 0.01

typedef struct {
    Figure figure;
    gboolean is_reversed;
} Order;

static void choose_period(ProcessRows *list, const Session *session)
{
    const Run *run = session->run;
    if (session->until_ns && playhead_time_ns(session) == session->until_ns) {
        list->rates_from_ns = session->from_ns;
        list->rates_until_ns = session->until_ns;
        list->rates_period = g_strdup("the chosen range");
    } else if (session->following && run->state == RUN_COMPLETE) {
        list->rates_from_ns = MAX(run->start_ns, 1) - 1;
        list->rates_until_ns = playhead_end_ns(session);
        list->rates_period = g_strdup(text_whole(session));
    } else {
        Fade fade = playhead_fade(session);
        double span_ns = (double)(playhead_end_ns(session) - run->start_ns);
        double window_ns = session->following ? RATE_WINDOW_NS : span_ns / 20;
        /* The ledger's slices grow with the run, and a period needs two of them. */
        window_ns = MAX(MIN(window_ns, RATE_WINDOW_NS), MAX(span_ns / 1000, 1));
        /* A shorter period would hold a count at some moments, and none at others. */
        if (pg_run_is_counted(run->head->header))
            window_ns = MAX(window_ns, RATE_WINDOW_NS);
        uint64_t until_ns =
            fade.length_ns > 0 ? run->origin_ns + (uint64_t)fade.now_ns : playhead_time_ns(session);
        list->rates_until_ns = until_ns;
        list->rates_from_ns = until_ns - MIN((uint64_t)window_ns, until_ns);
        g_autofree char *length = pg_format_time(window_ns);
        list->rates_period = g_strconcat("the last ", length, NULL);
    }
}

/* Returns what a process added to each tally after one time and up to another. */
static Sample growth_of(const Session *session, uint32_t space, uint64_t from_ns, uint64_t until_ns)
{
    Sample before = ledger_sample(session->run->ledger, space, from_ns);
    Sample growth = ledger_sample(session->run->ledger, space, until_ns);
    for (Tally tally = 0; tally < TALLY_COUNT; tally++)
        growth.tallies[tally] -= before.tallies[tally];
    return growth;
}

static double per_second(const ProcessRows *list, uint64_t count)
{
    return (double)count * 1e9 / (double)MAX(list->rates_until_ns - list->rates_from_ns, 1);
}

double process_rows_rate(const ProcessRows *list, const Session *session, uint32_t space,
                         Tally tally)
{
    return per_second(
        list, growth_of(session, space, list->rates_from_ns, list->rates_until_ns).tallies[tally]);
}

gboolean process_rows_know(const Session *session, Figure figure)
{
    static const PgFacts needs[FIGURE_COUNT] = {
        [FIGURE_WAITED_NS] = PG_FACT(LATENCIES),   [FIGURE_PAGE_INS] = PG_FACTS_OF_PAGES,
        [FIGURE_READ_PAGES] = PG_FACT(PAGE_CACHE), [FIGURE_PAGE_IN_RATE] = PG_FACTS_OF_PAGES,
        [FIGURE_SWAP_RATE] = PG_FACT(SWAPPING),
    };
    return !needs[figure] || pg_run_holds(session->run->head->header, needs[figure]);
}

static ProcessRow row_of(const ProcessRows *list, const Session *session, const PgProcess *process)
{
    const PgProcess *now = pg_model_process(session_model(session), process->space);
    Sample sum = growth_of(session, process->space, MAX(session->from_ns, 1) - 1,
                           session->until_ns ?: UINT64_MAX);
    Sample recent = growth_of(session, process->space, list->rates_from_ns, list->rates_until_ns);
    return (ProcessRow){
        process,
        now && !now->ended,
        {[FIGURE_PID] = process->pid,
         [FIGURE_WAITED_NS] = (double)sum.tallies[TALLY_WAITED_NS],
         [FIGURE_PAGE_INS] = (double)sum.tallies[TALLY_PAGE_INS],
         [FIGURE_READ_PAGES] = (double)sum.tallies[TALLY_READ_PAGES],
         [FIGURE_PAGE_IN_RATE] = per_second(list, recent.tallies[TALLY_PAGE_INS]),
         [FIGURE_SWAP_RATE] =
             per_second(list, recent.tallies[TALLY_SWAP_INS] + recent.tallies[TALLY_SWAP_OUTS])}};
}

/* To the user, the moment between a fork and an exec is not a process of its own. */
static gboolean is_transient(const ProcessRow *row)
{
    return !row->is_alive && row->process->ending == PAGEIN__ENDING__ENDING_EXEC &&
           row->process->origin == PAGEIN__ORIGIN__ORIGIN_FORK;
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const Order *order = data;
    const ProcessRow *a = left;
    const ProcessRow *b = right;
    int sign = order->figure == FIGURE_NAME
                   ? strcmp(pg_process_title(a->process), pg_process_title(b->process))
               : order->figure == FIGURE_PID
                   ? PG_COMPARE(a->process->pid, b->process->pid)
                   : PG_COMPARE(b->figures[order->figure], a->figures[order->figure]);
    for (Figure figure = FIGURE_WAITED_NS;
         order->figure != FIGURE_PID && figure <= FIGURE_READ_PAGES; figure++)
        sign = sign ?: PG_COMPARE(b->figures[figure], a->figures[figure]);
    return order->is_reversed ? -sign : sign;
}

static gboolean is_notable(const ProcessRow *row, const double *totals)
{
    static const double floors[FIGURE_COUNT] = {
        [FIGURE_WAITED_NS] = 1e6, [FIGURE_PAGE_INS] = 100, [FIGURE_READ_PAGES] = 100};
    for (Figure figure = FIGURE_WAITED_NS; figure <= FIGURE_READ_PAGES; figure++)
        if (row->figures[figure] >= MAX(floors[figure], NOTABLE_SHARE * totals[figure]))
            return TRUE;
    return FALSE;
}

gboolean process_rows_are_folded(const ProcessRows *list, Folding folding)
{
    return folding == FOLD_IF_MANY ? list->absent_count > FEW_ABSENT && list->living_count
                                   : folding == FOLD_ALWAYS;
}

/* Drops the rows that are not to be listed. If too many are left, the latest processes are kept. */
static void fold(ProcessRows *list, const Session *session, const double *totals, gboolean folds)
{
    ProcessRow *rows = (ProcessRow *)list->rows->data;
    guint room = folds ? 0 : MAX_ABSENT;
    guint first_kept = list->rows->len;
    for (guint i = list->rows->len; i-- > 0;) {
        const ProcessRow *row = &rows[i];
        gboolean is_chosen =
            session->filter && pg_filter_takes_space(session->filter, row->process->space);
        gboolean is_needed =
            row->is_alive || is_chosen || (!is_transient(row) && is_notable(row, totals));
        if (!is_needed && (is_transient(row) || room == 0)) {
            list->folded_count += !is_transient(row);
            continue;
        }
        room -= !is_needed;
        rows[--first_kept] = *row;
    }
    g_array_remove_range(list->rows, 0, first_kept);
}

ProcessRows process_rows_list(const Session *session, Figure order, gboolean is_reversed,
                              Folding folding)
{
    const GPtrArray *processes = session->run->head->processes;
    ProcessRows list = {.rows =
                            g_array_sized_new(FALSE, FALSE, sizeof(ProcessRow), processes->len)};
    choose_period(&list, session);
    double totals[FIGURE_COUNT] = {0};
    for (guint i = 0; i < processes->len; i++) {
        ProcessRow row = row_of(&list, session, processes->pdata[i]);
        list.living_count += row.is_alive;
        list.absent_count += !row.is_alive && !is_transient(&row);
        for (Figure figure = 0; figure < FIGURE_COUNT; figure++)
            totals[figure] += row.figures[figure];
        g_array_append_val(list.rows, row);
    }
    fold(&list, session, totals, process_rows_are_folded(&list, folding));
    g_array_sort_with_data(list.rows, compare_rows, &(Order){order, is_reversed});
    return list;
}

void process_rows_clear(ProcessRows *list)
{
    g_clear_pointer(&list->rows, g_array_unref);
    g_free(list->rates_period);
    *list = (ProcessRows){0};
}
