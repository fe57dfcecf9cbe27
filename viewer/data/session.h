/* What every widget of a window shows: the run, the moment, the chosen processes and the page. */
#pragma once

#include "lib/analysis/filter.h"
#include "lib/analysis/names.h"
#include "viewer/data/job.h"

typedef enum {
    /* Another run is open, or none. All the other changes come with this one. */
    CHANGE_RUN = 1 << 0,
    CHANGE_DATA = 1 << 1,  /* More of the run has arrived, or its state has changed. */
    CHANGE_TIME = 1 << 2,  /* The wanted moment has moved. The model may not have reached it yet. */
    CHANGE_MODEL = 1 << 3, /* The model that is shown has changed. */
    CHANGE_RECENT = 1 << 4, /* The events that lead up to the moment have changed. */
    /* This comes a few times a second while the data, model or events change. It is for text. */
    CHANGE_SLOW = 1 << 5,
    CHANGE_FILTER = 1 << 6,
    CHANGE_RANGE = 1 << 7,
    CHANGE_PAGE = 1 << 8,
    CHANGE_PROFILE = 1 << 9,
    CHANGE_COMPARISON = 1 << 10,
    CHANGE_RECORDING = 1 << 11,
    CHANGE_ALL = (1 << 12) - 1,
} Change;

typedef enum {
    PLACE_NONE,
    PLACE_PAGE,  /* `owner` is an address space. */
    PLACE_FRAME, /* `owner` is 0. */
    PLACE_SLOT,  /* `owner` is a swap device. */
} PlaceKind;

/* A cell of one of the maps. */
typedef struct {
    PlaceKind kind;
    uint32_t owner;
    uint64_t index;
} Place;

typedef struct {
    uint64_t position;
    PgItem item;
} Event;

/* The main thread may read the fields freely, but it needs SESSION_LOCK for what lies in `run`. */
struct Session {
    RunOptions options;
    Run *run;       /* This is NULL if no run is open. */
    PgNames *names; /* This is NULL until the run has a model. */
    PgFilter *filter;
    Place page;       /* This is the selected page. */
    uint64_t from_ns; /* This and `until_ns` are the chosen range. Both are 0 if there is none. */
    uint64_t until_ns;
    gboolean following; /* The moment is the run's newest, and moves with it. */
    gboolean playing;
    gboolean has_chosen_moment; /* Until the user chooses one, the Memory tab shows the peak. */
    /* These are the latest Events up to the moment that pass the filter, oldest first. */
    GArray *recent;
    gboolean recent_is_all;
    gboolean awaits_runs; /* The run's collector has yet to list its runs. */

    GPtrArray *jobs;
    GArray *watchers;
    struct Playhead *playhead;
    struct Parts *parts;
    struct Comparison *comparison;
    struct Recorder *recorder;
    guint lock_depth;
    guint slow_timer;
    gint64 slow_us; /* This is when `slow_timer` last went off. */
};

Session *session_new(const RunOptions *options);

/*
 * Opens a SOURCE in place of the present run. If `source` is NULL, it only closes the present run.
 * The caller must not hold the session's lock.
 */
void session_open(Session *session, const char *source);

/* Does the same, and then goes to a span. Of a long run, it reads only the part around the span. */
void session_open_at(Session *session, const char *source, RunSpan span);

/*
 * Replaces the session's run with `part`, which is another part of the same run and must already
 * have a model. The session takes over `part`, and keeps the chosen processes and the selected
 * page. The caller must not hold the session's lock.
 */
void session_continue(Session *session, Run *part);

/* A watcher is called under the session's lock, when a change that it asked for is announced. */
typedef void (*Watcher)(void *data, Change changes);
void session_watch(Session *session, Change changes, Watcher changed, void *data);
void session_announce(Session *session, Change changes);

/* Holds the run's lock, which is the session's lock too, to the end of the block. It nests. */
#define SESSION_LOCK(session)                                                                      \
    G_GNUC_UNUSED __attribute__((cleanup(session_unlock))) SessionLock locked =                    \
        session_lock(session)
typedef Session *SessionLock;
Session *session_lock(Session *session);
void session_unlock(Session **session);

/*
 * Returns the model at the moment that is shown, or NULL if there is none yet. The model may be
 * used only while the lock is held.
 */
const PgModel *session_model(const Session *session);

/* Returns the position of the model that session_model() returns. */
uint64_t session_position(const Session *session);

/* Returns whether the run holds the kernel's faults, rather than a program's touches. */
gboolean session_has_faults(const Session *session);

/* Returns whether any widget still waits for something to be worked out. */
gboolean session_is_busy(const Session *session);

/*
 * Lets no more of the run into the model, and leaves the run's state as it is. The caller must hold
 * the session's lock.
 */
void session_hold(Session *session);

/* Chooses the processes to show, or all for NULL. It takes over the reference to `filter`. */
void session_set_filter(Session *session, PgFilter *filter);
void session_set_range(Session *session, uint64_t from_ns, uint64_t until_ns);

/* Chooses every process and the whole run again. Leaving a range goes to the newest moment. */
void session_show_everything(Session *session);

/* Selects a place. For a frame or a slot that a process has, it selects that process's page. */
void session_select(Session *session, Place place);

static inline gboolean place_equal(Place a, Place b)
{
    return a.kind == b.kind && a.owner == b.owner && a.index == b.index;
}
