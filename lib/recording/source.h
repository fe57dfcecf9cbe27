/* A run as a reader sees it, whether it comes from a file or from a collector. */
#pragma once

#include <glib.h>

#include "pagein.pb-c.h"

typedef struct PgSource PgSource;

typedef enum {
    PG_SOURCE_CONNECTED,    /* The collector, or the run's producer, is back. */
    PG_SOURCE_RECONNECTING, /* The collector is away. Reading will resume where it stopped. */
    PG_SOURCE_INTERRUPTED,  /* The followed run's producer is away, and may come back. */
} PgSourceState;

typedef struct {
    /* After catching up, the source waits for more until the run ends. */
    gboolean follow;
    /* If `last` is asked of a collector that has no run yet, the source waits for one. */
    gboolean wait_for_run;
    /*
     * Reading starts at the last checkpoint up to this time. UINT64_MAX means the live end. Of
     * files, this holds only for a long run that pg_open() opens.
     */
    uint64_t from_time_ns;
    /* Reading starts at the live end, but only if the run's producer is connected. */
    gboolean join_live;
    const char *key_file; /* If this is NULL, the default keys are used. */
    gboolean insecure;
    /* Once this descriptor is ready, any wait fails with PG_ERROR_CANCELLED. */
    const GPollFD *cancel;
    /*
     * This is called on the reading thread at each change of state, with a sentence for the user.
     * If it is NULL, pg_say() prints the sentence.
     */
    void (*on_state)(PgSourceState state, const char *message, void *data);
    void *on_state_data;
} PgSourceOptions;

void pg_source_free(PgSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgSource, pg_source_free)

const char *pg_source_name(const PgSource *source);

/* Returns the source's own header, which is never NULL. Its page size is a power of two. */
const Pagein__RunHeader *pg_source_header(const PgSource *source);

/*
 * Returns the next Checkpoint part, Batch, CaughtUp or RunEnd. The source owns the frame, which
 * lasts until the next call. Batches come in rising order, each once. Returns NULL at the end of
 * the run. On failure, it returns NULL and sets `error`.
 */
const Pagein__Frame *pg_source_next(PgSource *source, GError **error);

/* Records as damage that the latest frame from pg_source_next() could not be decoded. */
void pg_source_reject_batch(PgSource *source, const GError *cause);

/* Returns a new sentence that says what has been found missing so far, or NULL if nothing has. */
char *pg_source_damage(const PgSource *source);

/* Returns whether reading has caught up with a run that is still being recorded. */
gboolean pg_source_is_live(const PgSource *source);

/* Returns the share of the run that has been read, from 0 to 1. */
double pg_source_progress(const PgSource *source);

/*
 * Returns the time that the run has reached, without reading up to there. Returns 0 if the source
 * cannot tell, as a pipe cannot. A source that can tell can also be opened again by its name.
 */
uint64_t pg_source_last_time_ns(const PgSource *source);

/* ---- For the kinds of source ---- */

typedef struct {
    /*
     * Returns the next frame, which the caller frees with pg_frame_free(). The RunHeader comes
     * first. Returns NULL at the end, and also on failure, when it sets `error`.
     */
    Pagein__Frame *(*read)(void *state, GError **error);
    double (*progress)(const void *state);
    GDestroyNotify free;
    uint64_t (*last_time_ns)(const void *state); /* This one may be NULL. */
} PgSourceKind;

/*
 * Returns a new source that has read its header, or NULL if the run cannot be read. This takes
 * ownership of `state`, even on failure.
 */
PgSource *pg_source_new(const char *name, const PgSourceKind *kind, void *state, GError **error);
