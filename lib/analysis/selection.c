#include "analysis/selection.h"

#include <string.h>

#include "analysis/summary.h"
#include "stream/bytes.h"

static gboolean reaches(const PgMoment *moment, const PgModel *model, const PgItem *item)
{
    if (moment->is_time) {
        uint64_t origin_ns = moment->is_absolute ? 0 : model->header->start_time_ns;
        return item->time_ns - MIN(item->time_ns, origin_ns) >= moment->time_ns;
    }
    if (!moment->mark || item->kind != PG_KIND(NOTE) || item->note->body_case != PG_NOTE(MARK))
        return FALSE;
    g_autofree char *name = pg_bytes_dup(item->note->mark->name);
    return g_str_equal(name, moment->mark);
}

static void advance(PgSelection *selection, const PgItem *item)
{
    const PgMoment *from = &selection->criteria->from;
    const PgMoment *until = &selection->criteria->until;
    gboolean is_at_first_mark = FALSE;
    if (!selection->has_begun) {
        selection->has_begun =
            (!from->mark && !from->is_time) || reaches(from, selection->model, item);
        is_at_first_mark = from->mark != NULL;
    }
    /* With one name for both marks, the span ends at its second coming. */
    if (selection->has_begun && !selection->has_ended && !(is_at_first_mark && until->mark))
        selection->has_ended = reaches(until, selection->model, item);
}

static gboolean matches(GStrv patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (g_pattern_match_simple(*patterns, name))
            return TRUE;
    return FALSE;
}

gboolean pg_selection_has_process(const PgSelection *selection, const PgProcess *process)
{
    const PgCriteria *criteria = selection->criteria;
    if (criteria->programs && !(process && matches(criteria->programs, pg_process_name(process))))
        return FALSE;
    for (guint i = 0; process && criteria->pids && i < criteria->pids->len; i++)
        if (g_array_index(criteria->pids, uint32_t, i) == process->pid)
            return TRUE;
    return !criteria->pids;
}

const PgMapping *pg_event_mapping(const PgProcess *process, const PgItem *item)
{
    gboolean has_address = pg_event_has_address(item);
    return process && has_address ? pg_process_mapping(process, item->event.address) : NULL;
}

static gboolean has_mapping(const PgSelection *selection, const PgProcess *process,
                            const PgItem *item)
{
    const PgMapping *mapping = pg_event_mapping(process, item);
    const PgFile *file = mapping ? NULL : pg_model_file(selection->model, item->event.file);
    if (!mapping && !file)
        return FALSE;
    const char *name = file ? file->path : pg_mapping_name(mapping);
    const char *slash = strrchr(name, '/');
    return matches(selection->criteria->mappings, name) ||
           (slash && matches(selection->criteria->mappings, slash + 1));
}

gboolean pg_selection_takes(PgSelection *selection, const PgItem *item)
{
    const PgCriteria *criteria = selection->criteria;
    advance(selection, item);
    if (!pg_kind_is_event(item->kind) || !pg_selection_is_open(selection) ||
        (criteria->kinds && !(criteria->kinds >> item->kind & 1)))
        return FALSE;
    if (criteria->pids || criteria->programs || criteria->mappings) {
        const PgProcess *process = pg_model_process(selection->model, item->space);
        if (!pg_selection_has_process(selection, process) ||
            (criteria->mappings && !has_mapping(selection, process, item)))
            return FALSE;
    }
    selection->taken_count++;
    return TRUE;
}

gboolean pg_selection_check(const PgSelection *selection, GError **error)
{
    const PgCriteria *criteria = selection->criteria;
    if (criteria->from.mark && !selection->has_begun)
        return pg_fail_for_mark(selection->model, criteria->from.mark, NULL, error);
    if (criteria->until.mark && !selection->has_ended)
        return pg_fail_for_mark(selection->model, criteria->until.mark,
                                criteria->from.is_time ? "--from" : criteria->from.mark, error);
    return TRUE;
}
