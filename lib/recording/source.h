/* A run as a reader sees it, whether it comes from a file or from a collector. */
#pragma once

#include <glib.h>

#include "pagein.pb-c.h"

typedef struct PgSource PgSource;

typedef enum {
    PG_SOURCE_CONNECTED,    /* the collector is there again, or the run's producer is */
    PG_SOURCE_RECONNECTING, /* the collector is away; reading will go on where it stopped */
    PG_SOURCE_INTERRUPTED,  /* the followed run's producer is away, and may come back */
} PgSourceState;

typedef struct {
    gboolean follow;       /* after catching up, wait for more until the run ends */
    gboolean wait_for_run; /* for `last` on a collector that has none yet */
    uint64_t from_time_ns; /* start at the last checkpoint up to then; UINT64_MAX: the live end */
    gboolean join_live;    /* start a run at the live end, but only if its producer is connected */
    const char *key_file;  /* NULL: the default key */
    gboolean insecure;
    const GPollFD *cancel; /* once it is ready, any wait fails with PG_ERROR_CANCELLED */
    /* Hears of each change, on the reading thread, with a sentence for the user. NULL: pg_say(). */
    void (*on_state)(PgSourceState state, const char *message, void *data);
    void *on_state_data;
} PgSourceOptions;

void pg_source_free(PgSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgSource, pg_source_free)

const char *pg_source_name(const PgSource *source);

/* Never NULL, and its page size is a power of two. */
const Pagein__RunHeader *pg_source_header(const PgSource *source);

/*
 * The next Checkpoint part, Batch, CaughtUp or RunEnd, which lasts until the next call. Batches
 * come in rising order, each once. NULL at the end, and with `error` set on failure.
 */
const Pagein__Frame *pg_source_next(PgSource *source, GError **error);

/* Records that the batch just given could not be decoded. */
void pg_source_reject_batch(PgSource *source, const GError *cause);

/* What has turned out to be missing so far, as a new sentence; NULL if nothing. */
char *pg_source_damage(const PgSource *source);

/* Whether reading has caught up with a run that is still being recorded. */
gboolean pg_source_is_live(const PgSource *source);

/* The share that has been read, from 0 to 1. */
double pg_source_progress(const PgSource *source);

/* ---- For the kinds of source ---- */

typedef struct {
    /* A frame for pg_frame_free(), starting with the RunHeader. NULL at the end or on failure. */
    Pagein__Frame *(*read)(void *state, GError **error);
    double (*progress)(const void *state);
    GDestroyNotify free;
} PgSourceKind;

/* Takes `state`, even on failure. */
PgSource *pg_source_new(const char *name, const PgSourceKind *kind, void *state, GError **error);
