#include "lib/analysis/pass.h"

#include "lib/base/error.h"
#include "lib/recording/bytes.h"

#define MAX_LISTED_MARKS 20

typedef struct {
    const PgAnalysis *analysis;
    void *result;
} Member;

gboolean pg_pass_reaches(const PgPass *pass, const PgMoment *moment, const PgItem *item,
                         uint64_t *time_ns)
{
    *time_ns = moment->is_time ? pg_moment_time_ns(moment, pass->model->header) : item->time_ns;
    if (moment->is_time)
        return MAX(item->time_ns, pass->model->header->start_time_ns) >= *time_ns;
    if (!moment->mark || !pg_item_note(item, PG_NOTE(MARK)))
        return FALSE;
    g_autofree char *name = pg_bytes_dup(item->note->mark->name);
    return g_str_equal(name, moment->mark);
}

/*
 * A span that repeats lasts until each thread has ended it as often as it has begun it. A thread
 * that has not begun it ends it for all.
 */
static void follow_repeated_span(PgPass *pass, const PgItem *item)
{
    uint64_t time_ns;
    if (!pg_item_note(item, PG_NOTE(MARK)))
        return;
    void *thread = GSIZE_TO_POINTER((uint64_t)item->space << 32 | item->note->mark->tid);
    gsize depth = GPOINTER_TO_SIZE(g_hash_table_lookup(pass->openers, thread));
    if (pg_pass_reaches(pass, &pass->filter->from, item, &time_ns)) {
        pass->begin_ns = pass->has_begun ? pass->begin_ns : time_ns;
        pass->span_count += g_hash_table_size(pass->openers) == 0;
        pass->has_begun = TRUE;
        pass->has_ended = FALSE;
        g_hash_table_insert(pass->openers, thread, GSIZE_TO_POINTER(depth + 1));
    } else if (pass->has_begun && pg_pass_reaches(pass, &pass->filter->until, item, &time_ns)) {
        pass->has_stray_end |= pass->has_ended;
        if (depth > 1)
            g_hash_table_insert(pass->openers, thread, GSIZE_TO_POINTER(depth - 1));
        else if (!g_hash_table_remove(pass->openers, thread))
            g_hash_table_remove_all(pass->openers);
        pass->end_ns = time_ns;
        pass->has_ended = g_hash_table_size(pass->openers) == 0;
    }
}

static void follow_span(PgPass *pass, const PgItem *item)
{
    const PgFilter *filter = pass->filter;
    if (pass->openers) {
        follow_repeated_span(pass, item);
        return;
    }
    if (!pass->has_begun) {
        pass->span_count = pass->has_begun =
            pg_pass_reaches(pass, &filter->from, item, &pass->begin_ns);
        /* If both marks have one name, the span ends when that name comes for the second time. */
        if (!pass->has_begun || (filter->from.mark && filter->until.mark))
            return;
    }
    if (!pass->has_ended)
        pass->has_ended = pg_pass_reaches(pass, &filter->until, item, &pass->end_ns);
}

static gboolean takes_process(PgPass *pass, const PgStep *step)
{
    if (!step->process && step->item->kind == PG_KIND(NOTE))
        return TRUE;
    if (!step->process || step->process != pass->judged_process ||
        step->changes & PG_CHANGED_PROCESS)
        pass->takes_process = pg_filter_takes_process(pass->filter, step->process);
    pass->judged_process = step->process;
    return pass->takes_process;
}

static gboolean takes_mapping(PgPass *pass, const PgMapping *mapping)
{
    if (mapping && mapping != pass->judged_mapping) {
        pass->judged_mapping = mapping;
        pass->takes_mapping = pg_filter_takes_mapping(pass->filter, pg_mapping_name(mapping));
    }
    return mapping && pass->takes_mapping;
}

static gboolean takes_address(PgPass *pass, const PgProcess *process, uint64_t address)
{
    return process && takes_mapping(pass, pg_process_mapping(process, address));
}

/* A note passes unless it tells that some other file or mapping was mapped or used. */
static gboolean takes_place(PgPass *pass, const PgStep *step)
{
    const PgItem *item = step->item;
    if (item->kind == PG_KIND(BLOCK))
        return takes_address(pass, step->process, item->block.address);
    if (pg_item_note(item, PG_NOTE(MAP)))
        return takes_address(pass, step->process, item->note->map->start);
    if (pg_item_note(item, PG_NOTE(DATA_USE)))
        return takes_address(pass, step->process, item->note->data_use->address);
    if (pg_item_note(item, PG_NOTE(FILE_USE))) {
        g_autofree char *path = pg_bytes_dup(item->note->file_use->path);
        return pg_filter_takes_mapping(pass->filter, path);
    }
    if (item->kind == PG_KIND(NOTE))
        return TRUE;
    const PgMapping *mapping = pg_step_mapping(step);
    if (mapping)
        return takes_mapping(pass, mapping);
    const PgFile *file = pg_model_file(step->model, item->event.file);
    return file && pg_filter_takes_mapping(pass->filter, file->path);
}

/* Only events, and Populate and Stall notes, belong to a thread. Any other note passes. */
static gboolean takes_thread(PgPass *pass, const PgStep *step)
{
    const PgItem *item = step->item;
    if (step->changes & PG_CHANGED_THREADS)
        pass->judged_tid = 0;
    uint32_t tid = 0;
    if (pg_kind_is_event(item->kind))
        tid = item->event.tid;
    else if (pg_item_note(item, PG_NOTE(POPULATE)))
        tid = item->note->populate->tid;
    else if (pg_item_note(item, PG_NOTE(STALL)))
        tid = item->note->stall->tid;
    else if (item->kind == PG_KIND(NOTE))
        return TRUE;
    if (!tid || !step->process)
        return FALSE;
    if (tid != pass->judged_tid)
        pass->takes_thread =
            pg_filter_takes_thread(pass->filter, tid, pg_process_thread_name(step->process, tid));
    pass->judged_tid = tid;
    return pass->takes_thread;
}

static PgLeftOut judge(PgPass *pass, const PgStep *step)
{
    const PgFilter *filter = pass->filter;
    Pagein__Kind kind = step->item->kind;
    follow_span(pass, step->item);
    PgLeftOut left_out = pass->has_begun && !pass->has_ended ? 0 : PG_OTHER_TIME;
    if (!takes_process(pass, step))
        left_out |= PG_OTHER_PROCESS;
    if (filter->mappings && !takes_place(pass, step))
        left_out |= PG_OTHER_MAPPING;
    /* Executed code is the detail of first touches, so it goes with them. */
    if (filter->kinds && kind != PG_KIND(NOTE) &&
        !(filter->kinds >> (kind == PG_KIND(BLOCK) ? PG_KIND(TOUCH) : kind) & 1))
        left_out |= PG_OTHER_KIND;
    if (filter->causes && pg_kind_is_event(kind) &&
        !(filter->causes >> pg_step_trigger(step).cause & 1))
        left_out |= PG_OTHER_KIND;
    /* A stall has no kind of event, no cause and no address. */
    if ((filter->kinds || filter->causes || filter->mappings) &&
        pg_item_note(step->item, PG_NOTE(STALL)))
        left_out |= PG_OTHER_KIND;
    if (filter->threads && !takes_thread(pass, step))
        left_out |= PG_OTHER_THREAD;
    if (!left_out && !pass->took_any)
        pass->took_any =
            pg_run_holds(pass->model->header, PG_FACTS_OF_PAGES)
                ? pg_kind_is_event(kind)
                : kind == PG_KIND(BLOCK) || pg_item_note(step->item, PG_NOTE(FILE_USE));
    return left_out;
}

static void on_step(void *data, const PgStep *step)
{
    PgPass *pass = data;
    PgStep judged;
    if (pass->filter) {
        PgLeftOut left_out = judge(pass, step);
        judged = *step;
        judged.left_out = left_out;
        judged.weight = left_out ? 0 : step->weight;
        step = &judged;
    }
    /* An analysis keeps sets of pages too, even of those that cost the model nothing. */
    uint64_t before_bytes = pg_table_total_bytes;
    for (guint i = 0; i < pass->members->len; i++) {
        const Member *member = &g_array_index(pass->members, Member, i);
        if (member->analysis->observe)
            member->analysis->observe(member->result, step);
    }
    ((PgModel *)pass->model)->observer_bytes += (int64_t)(pg_table_total_bytes - before_bytes);
}

static void on_page_changed(void *data, const PgProcess *process, PgPage before, PgPage after)
{
    const PgPass *pass = data;
    for (guint i = 0; i < pass->members->len; i++) {
        const Member *member = &g_array_index(pass->members, Member, i);
        if (member->analysis->page_changed)
            member->analysis->page_changed(member->result, process, before, after);
    }
}

static void on_hold_changed(void *data, const PgHold *hold)
{
    const PgPass *pass = data;
    for (guint i = 0; i < pass->members->len; i++) {
        const Member *member = &g_array_index(pass->members, Member, i);
        if (member->analysis->hold_changed)
            member->analysis->hold_changed(member->result, hold);
    }
}

static gboolean on_frame(void *data, const Pagein__Frame *frame)
{
    const PgPass *pass = data;
    gboolean goes_on = TRUE;
    for (guint i = 0; i < pass->members->len; i++) {
        const Member *member = &g_array_index(pass->members, Member, i);
        goes_on &= !member->analysis->frame || member->analysis->frame(member->result, frame);
    }
    return goes_on;
}

PgPass *pg_pass_new(PgModel *model, PgFilter *filter)
{
    PgPass *pass = g_new(PgPass, 1);
    *pass = (PgPass){.model = model,
                     .filter = pg_filter_ref(filter),
                     .names = pg_names_new(model),
                     .observer = {.step = on_step, .frame = on_frame, .data = pass},
                     .has_begun = !filter || !(filter->from.mark || filter->from.is_time),
                     .members = g_array_new(FALSE, FALSE, sizeof(Member))};
    pass->span_count = pass->has_begun;
    if (filter && filter->repeats && filter->from.mark && filter->until.mark)
        pass->openers = g_hash_table_new(NULL, NULL);
    return pass;
}

void pg_pass_free(PgPass *pass)
{
    for (guint i = pass->members->len; i-- > 0;) {
        const Member *member = &g_array_index(pass->members, Member, i);
        if (member->analysis->free)
            member->analysis->free(member->result);
    }
    g_array_unref(pass->members);
    g_clear_pointer(&pass->openers, g_hash_table_unref);
    pg_names_free(pass->names);
    pg_filter_unref((PgFilter *)pass->filter);
    g_free(pass);
}

void pg_pass_join(PgPass *pass, const PgAnalysis *analysis, void *result)
{
    g_array_append_val(pass->members, ((Member){analysis, result}));
    if (analysis->page_changed)
        pass->observer.page_changed = on_page_changed;
}

void pg_pass_want_holds(const PgPass *pass)
{
    ((PgPass *)pass)->observer.hold_changed = on_hold_changed;
}

void *pg_pass_add(PgPass *pass, const PgAnalysis *analysis)
{
    void *result = analysis->start(pass);
    pg_pass_join(pass, analysis, result);
    return result;
}

gboolean pg_fail_for_mark(const PgModel *model, const char *wanted, const char *after,
                          GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < model->marks->len; i++) {
        char *name = g_array_index(model->marks, PgMilestone, i).text;
        if (g_hash_table_add(seen, name) && g_hash_table_size(seen) <= MAX_LISTED_MARKS)
            g_string_append_printf(list, "%s'%s'", list->len ? ", " : "", name);
    }
    if (g_hash_table_size(seen) > MAX_LISTED_MARKS)
        g_string_append_printf(list, " and %u more", g_hash_table_size(seen) - MAX_LISTED_MARKS);

    gboolean is_number = g_ascii_isdigit(*wanted) && !wanted[strspn(wanted, "0123456789.,")];
    const char *hint = is_number ? "a time needs its unit, as in 1.5s or 250ms, and "
                       : pg_mark_looks_like_time(wanted)
                           ? "such a time can be found only in a recording that is given by its "
                             "name, or on a collector, and "
                           : "";
    if (!list->len)
        return pg_fail(error, PG_ERROR_FAILED,
                       "%sthe run has no mark '%s', nor any other; a program makes them with "
                       "PAGEIN_MARK of pagein.h",
                       hint, wanted);
    if (after && g_hash_table_contains(seen, wanted))
        return pg_fail(error, PG_ERROR_FAILED,
                       "the run has no mark '%s' after '%s'; its marks are %s", wanted, after,
                       list->str);
    return pg_fail(error, PG_ERROR_FAILED, "%sthe run has no mark '%s'; its marks are %s", hint,
                   wanted, list->str);
}

gboolean pg_pass_finish(PgPass *pass, GError **error)
{
    const PgFilter *filter = pass->filter;
    if (filter && filter->from.mark && !pass->has_begun)
        return pg_fail_for_mark(pass->model, filter->from.mark, NULL, error);
    if (pass->openers && pass->end_ns && !pass->has_ended)
        return pg_fail(
            error, PG_ERROR_FAILED,
            "the run has no mark '%s' after the last '%s', or fewer of them in one thread",
            filter->until.mark, filter->from.mark);
    if (filter && filter->until.mark && !pass->has_ended)
        return pg_fail_for_mark(pass->model, filter->until.mark,
                                filter->from.is_time ? "--from" : filter->from.mark, error);
    if (filter && filter->cgroups && !pg_model_knows_cgroups(pass->model))
        return pg_fail(error, PG_ERROR_FAILED,
                       "the run does not say which cgroups its processes were in; record it with "
                       "`pagein record --native` or pagein-probe");
    for (guint i = 0; i < pass->members->len; i++) {
        const Member *member = &g_array_index(pass->members, Member, i);
        if (member->analysis->finish)
            member->analysis->finish(member->result);
    }
    pass->is_finished = TRUE;
    return TRUE;
}

void pg_pass_span(const PgPass *pass, uint64_t *begin_ns, uint64_t *end_ns)
{
    const PgModel *model = pass->model;
    *end_ns = MAX(pass->has_ended ? pass->end_ns : model->time_ns, model->header->start_time_ns);
    *begin_ns =
        pass->has_begun ? CLAMP(pass->begin_ns, model->header->start_time_ns, *end_ns) : *end_ns;
}
