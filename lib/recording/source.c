#include "lib/recording/source.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/recording/facts.h"
#include "lib/recording/frame.h"

#define DEFAULT_PAGE_SIZE 4096
#define MAX_PAGE_SIZE (1u << 21)
#define MAX_LISTED_PROBLEMS 5

struct PgSource {
    char *name;
    const PgSourceKind *kind;
    void *state;

    Pagein__Frame *header_frame;
    Pagein__RunHeader header;
    Pagein__Frame *current;
    /* The frame that came in place of a lost header, until it is given out. */
    Pagein__Frame *pending;

    uint64_t batch_count; /* The batches of the run so far, including the missing ones. */
    uint64_t event_count;
    uint64_t batches_read;
    gboolean has_checkpoint; /* Reading started from a checkpoint. */
    uint64_t checkpoint_batch_count;
    uint64_t next_part;
    uint32_t missing_part_count;
    gboolean caught_up;
    gboolean finished;
    gboolean has_end;
    GString *problems;
    uint64_t problem_count;
};

G_GNUC_PRINTF(2, 3) static void add_problem(PgSource *source, const char *format, ...)
{
    if (++source->problem_count > MAX_LISTED_PROBLEMS)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(source->problems, format, arguments);
    va_end(arguments);
    g_string_append(source->problems, "; ");
}

static gboolean read_header(PgSource *source, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Pagein__Frame *first = source->kind->read(source->state, &failure);
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (!first)
        return pg_fail(error, PG_ERROR_DAMAGED,
                       "cannot read %s: cut short or damaged before its first batch", source->name);

    if (first->body_case == PG_FRAME(HEADER)) {
        source->header_frame = first;
        source->header = *first->header;
    } else {
        source->pending = first;
        pagein__run_header__init(&source->header);
        add_problem(source, "its header is missing");
    }
    uint32_t page_size = source->header.page_size ? source->header.page_size : DEFAULT_PAGE_SIZE;
    if (page_size < DEFAULT_PAGE_SIZE || page_size > MAX_PAGE_SIZE || (page_size & (page_size - 1)))
        return pg_fail(error, PG_ERROR_DAMAGED, "cannot read %s: no machine has pages of %u bytes",
                       source->name, page_size);
    source->header.page_size = page_size;
    return pg_run_check_understood(&source->header, source->name, error);
}

PgSource *pg_source_new(const char *name, const PgSourceKind *kind, void *state, GError **error)
{
    g_autoptr(PgSource) source = g_new0(PgSource, 1);
    source->name = g_strdup(name);
    source->kind = kind;
    source->state = state;
    source->problems = g_string_new(NULL);
    return read_header(source, error) ? g_steal_pointer(&source) : NULL;
}

void pg_source_free(PgSource *source)
{
    source->kind->free(source->state);
    pg_frame_free(source->header_frame);
    pg_frame_free(source->current);
    pg_frame_free(source->pending);
    g_string_free(source->problems, TRUE);
    g_free(source->name);
    g_free(source);
}

const char *pg_source_name(const PgSource *source)
{
    return source->name;
}

const Pagein__RunHeader *pg_source_header(const PgSource *source)
{
    return &source->header;
}

/* Moves on to a point of the run that follows this many batches and events. */
static void skip_to(PgSource *source, uint64_t batch_count, uint64_t event_count)
{
    uint64_t first = source->batch_count + 1;
    uint64_t missing = event_count > source->event_count ? event_count - source->event_count : 0;
    if (batch_count == first)
        add_problem(source, "batch %" PRIu64 " is missing, with %" PRIu64 " events", first,
                    missing);
    else if (batch_count > first)
        add_problem(source,
                    "batches %" PRIu64 " to %" PRIu64 " are missing, with %" PRIu64 " events",
                    first, batch_count, missing);
    source->batch_count = batch_count;
    source->event_count = event_count;
}

/* Returns whether the reader should see this part. A checkpoint counts only before every batch. */
static gboolean accept_checkpoint(PgSource *source, const Pagein__Checkpoint *checkpoint)
{
    if (!source->has_checkpoint && source->batch_count == 0) {
        source->has_checkpoint = TRUE;
        source->checkpoint_batch_count = source->batch_count = checkpoint->batch_count;
        source->event_count = checkpoint->event_count;
        source->missing_part_count = checkpoint->part_count;
    }
    if (checkpoint->batch_count > source->batch_count)
        skip_to(source, checkpoint->batch_count, checkpoint->event_count);
    if (source->batch_count != source->checkpoint_batch_count ||
        checkpoint->batch_count != source->batch_count || checkpoint->part < source->next_part)
        return FALSE;
    source->next_part = (uint64_t)checkpoint->part + 1;
    source->missing_part_count -= source->missing_part_count > 0;
    return TRUE;
}

static void close_checkpoint(PgSource *source)
{
    if (source->missing_part_count)
        add_problem(source, "the checkpoint that it starts from lacks %u of its parts",
                    source->missing_part_count);
    source->missing_part_count = 0;
}

/* Keeps the count of what has come, and says whether the reader should see this frame. */
static gboolean accept(PgSource *source, const Pagein__Frame *frame)
{
    switch (frame->body_case) {
    case PG_FRAME(BATCH):
        if (frame->batch->number <= source->batch_count)
            return FALSE;
        skip_to(source, frame->batch->number - 1, frame->batch->events_before);
        source->batch_count++;
        source->event_count += frame->batch->event_count;
        source->batches_read++;
        return TRUE;
    case PG_FRAME(CHECKPOINT):
        return accept_checkpoint(source, frame->checkpoint);
    case PG_FRAME(CAUGHT_UP):
        source->caught_up = frame->caught_up->state == PAGEIN__RUN_INFO__STATE__LIVE;
        return TRUE;
    case PG_FRAME(END):
        skip_to(source, frame->end->batch_count, frame->end->event_count);
        source->finished = source->has_end = TRUE;
        return TRUE;
    default:
        return FALSE;
    }
}

const Pagein__Frame *pg_source_next(PgSource *source, GError **error)
{
    while (!source->finished) {
        g_autoptr(GError) failure = NULL;
        pg_frame_free(source->current);
        source->current = source->pending ? g_steal_pointer(&source->pending)
                                          : source->kind->read(source->state, &failure);
        if (failure) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (!source->current || source->current->body_case != PG_FRAME(CHECKPOINT))
            close_checkpoint(source);
        if (!source->current) {
            source->finished = TRUE;
            if (!source->caught_up)
                add_problem(source, "cut short after batch %" PRIu64, source->batch_count);
        } else if (accept(source, source->current)) {
            return source->current;
        }
    }
    return NULL;
}

void pg_source_reject_batch(PgSource *source, const GError *cause)
{
    const Pagein__Frame *frame = source->current;
    if (frame->body_case != PG_FRAME(BATCH)) {
        add_problem(source, "a checkpoint is unreadable (%s)", cause->message);
        return;
    }
    source->batches_read--;
    add_problem(source, "batch %" PRIu64 " is unreadable, with %u events (%s)",
                frame->batch->number, frame->batch->event_count, cause->message);
}

char *pg_source_damage(const PgSource *source)
{
    if (source->problem_count == 0)
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s is incomplete: %s", source->name, source->problems->str);
    if (source->problem_count > MAX_LISTED_PROBLEMS)
        g_string_append_printf(text, "%" PRIu64 " more places are damaged; ",
                               source->problem_count - MAX_LISTED_PROBLEMS);
    g_string_append_printf(text, "%" PRIu64 " intact %s read", source->batches_read,
                           source->batches_read == 1 ? "batch was" : "batches were");
    return g_string_free(text, FALSE);
}

gboolean pg_source_is_live(const PgSource *source)
{
    return source->caught_up && !source->has_end;
}

double pg_source_progress(const PgSource *source)
{
    return source->finished ? 1 : source->kind->progress(source->state);
}

uint64_t pg_source_last_time_ns(const PgSource *source)
{
    return source->kind->last_time_ns ? source->kind->last_time_ns(source->state) : 0;
}
