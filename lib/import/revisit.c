#include "lib/import/revisit.h"

#include "lib/base/error.h"
#include "lib/import/open.h"
#include "lib/recording/batch_reader.h"
#include "lib/recording/bytes.h"

PgSource *pg_reopen(const PgSource *source, const PgSourceOptions *options, uint64_t from_time_ns,
                    GError **error)
{
    PgSourceOptions moved = *options;
    moved.from_time_ns = from_time_ns;
    g_autoptr(PgSource) other = pg_open(pg_source_name(source), &moved, error);
    if (other && !pg_bytes_equal(pg_source_header(other)->id, pg_source_header(source)->id)) {
        pg_fail(error, PG_ERROR_FAILED, "%s became another run while it was read; try again",
                pg_source_name(source));
        return NULL;
    }
    return g_steal_pointer(&other);
}

static void find_marks_in(ProtobufCBinaryData body, const char *const *names, size_t count,
                          uint64_t *times_ns)
{
    g_autoptr(PgBatchReader) reader = pg_batch_reader_new(body, NULL);
    for (PgItem item; reader && pg_batch_reader_next(reader, &item);)
        for (size_t i = 0; pg_item_note(&item, PG_NOTE(MARK)) && i < count; i++)
            if (names[i] && !times_ns[i] &&
                pg_bytes_equal(item.note->mark->name, pg_bytes_of(names[i])))
                times_ns[i] = MAX(item.time_ns, 1);
}

gboolean pg_find_marks(const PgSource *source, const PgSourceOptions *options,
                       const char *const *names, size_t count, uint64_t *times_ns, GError **error)
{
    for (size_t i = 0; i < count; i++)
        times_ns[i] = 0;
    PgSourceOptions so_far = *options;
    so_far.follow = FALSE;
    g_autoptr(GError) failure = NULL;
    g_autoptr(PgSource) tail = pg_reopen(source, &so_far, UINT64_MAX, &failure);
    for (const Pagein__Frame *frame; tail && (frame = pg_source_next(tail, &failure));) {
        if (frame->body_case == PG_FRAME(BATCH))
            find_marks_in(frame->batch->body, names, count, times_ns);
        else if (frame->body_case == PG_FRAME(CHECKPOINT))
            find_marks_in(frame->checkpoint->body, names, count, times_ns);
    }
    if (!failure)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean pg_find_moments(const PgSource *source, const PgSourceOptions *options, PgMoment *from,
                         PgMoment *until, GError **error)
{
    PgMoment no_limit = {0};
    until = until ?: &no_limit;
    const char *names[] = {pg_mark_looks_like_time(from->mark) ? from->mark : NULL,
                           pg_mark_looks_like_time(until->mark) ? until->mark : NULL};
    if (!names[0] && !names[1])
        return TRUE;
    PgRunExtent extent = {pg_source_header(source), pg_source_last_time_ns(source),
                          options->follow};
    uint64_t marks_ns[G_N_ELEMENTS(names)];
    return !extent.last_ns ||
           (pg_find_marks(source, options, names, G_N_ELEMENTS(names), marks_ns, error) &&
            pg_moments_place(&extent, from, names[0] && !marks_ns[0], until,
                             names[1] && !marks_ns[1], error));
}
