/* What every widget of a window shows: the run, the moment, the chosen processes and the page. */
#pragma once

#include "lib/analysis/filter.h"
#include "lib/analysis/names.h"
#include "viewer/data/job.h"

typedef enum {
    CHANGE_RUN = 1 << 0,    /* another run, or none; comes with all the others */
    CHANGE_DATA = 1 << 1,   /* more of the run has arrived, or its state has changed */
    CHANGE_TIME = 1 << 2,   /* the wanted moment, which the model may not have reached yet */
    CHANGE_MODEL = 1 << 3,  /* the model that is shown */
    CHANGE_RECENT = 1 << 4, /* the events that led up to it */
    CHANGE_SLOW = 1 << 5,   /* follows any of those, a few times a second: for text */
    CHANGE_FILTER = 1 << 6,
    CHANGE_RANGE = 1 << 7,
    CHANGE_PAGE = 1 << 8,
    CHANGE_PROFILE = 1 << 9,
    CHANGE_ALL = (1 << 10) - 1,
} Change;

typedef enum {
    PLACE_NONE,
    PLACE_PAGE,  /* `owner` is an address space */
    PLACE_FRAME, /* `owner` is 0 */
    PLACE_SLOT,  /* `owner` is a swap device */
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

/* Read the fields freely, on the main thread. What lies in `run` needs SESSION_LOCK. */
struct Session {
    RunOptions options;
    Run *run;       /* or NULL */
    PgNames *names; /* NULL until the run has a model */
    PgFilter *filter;
    Place page;       /* the selected one */
    uint64_t from_ns; /* the chosen range; both are 0 if there is none */
    uint64_t until_ns;
    gboolean following; /* the moment is the run's newest, and moves with it */
    gboolean playing;
    GArray *recent; /* Event: the latest that pass the filter, up to the moment, oldest first */
    gboolean recent_is_all;
    gboolean awaits_runs; /* its collector has yet to list them */

    GPtrArray *jobs;
    GArray *watchers;
    struct Playhead *playhead;
    struct Parts *parts;
    guint lock_depth;
    guint slow_timer;
    gint64 slow_us; /* when it last went off */
};

Session *session_new(const RunOptions *options);

/* Opens a SOURCE in place of the present one; NULL only closes. Not under the lock. */
void session_open(Session *session, const char *source);

/* Takes another part of the same run, which has a model, and keeps what is chosen. Likewise. */
void session_continue(Session *session, Run *part);

/* `changed` is called under the lock. */
typedef void (*Watcher)(void *data, Change changes);
void session_watch(Session *session, Change changes, Watcher changed, void *data);
void session_announce(Session *session, Change changes);

/* Holds the run's lock to the end of the block. It nests. */
#define SESSION_LOCK(session)                                                                      \
    G_GNUC_UNUSED __attribute__((cleanup(session_unlock))) SessionLock locked =                    \
        session_lock(session)
typedef Session *SessionLock;
Session *session_lock(Session *session);
void session_unlock(Session **session);

/* The model at the moment that is shown, while the lock is held; NULL if there is none yet. */
const PgModel *session_model(const Session *session);

/* The position of that model. */
uint64_t session_position(const Session *session);

/* Whether the run holds the kernel's faults, rather than a program's touches. */
gboolean session_has_faults(const Session *session);

/* Whether any widget still waits for something to be worked out. */
gboolean session_is_busy(const Session *session);

/* Lets no more of the run into the model, though its state stays as it is. Needs the lock. */
void session_hold(Session *session);

/* Takes the filter. */
void session_set_filter(Session *session, PgFilter *filter);
void session_set_range(Session *session, uint64_t from_ns, uint64_t until_ns);

/* A frame or a slot that a process has selects that process's page. */
void session_select(Session *session, Place place);

static inline gboolean place_equal(Place a, Place b)
{
    return a.kind == b.kind && a.owner == b.owner && a.index == b.index;
}
