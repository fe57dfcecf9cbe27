/*
 * Records a command or a running process into a new file, by running pagein's own programs. The
 * session opens the file as soon as the run has begun.
 */
#pragma once

#include <sys/types.h>

#include "viewer/data/session.h"

typedef struct {
    const char *command; /* These are words, quoted as for a shell. It is NULL to record `pid`. */
    const char *folder;  /* The command runs here. */
    gboolean under_valgrind;
    pid_t pid;
    gboolean with_stacks;
} RecordingPlan;

typedef enum {
    RECORDING_NONE,
    RECORDING_RUNS,
    RECORDING_STOPS, /* The user has asked it to stop. */
    RECORDING_SAVED,
    RECORDING_FAILED, /* It ended before the run began, and left no file. */
} RecordingState;

/* The latest recording. CHANGE_RECORDING is announced when it changes. */
typedef struct {
    RecordingState state;
    char *subject; /* This names what is recorded. It is printable. */
    char *path;
    char *messages; /* These are the last lines of standard error, made printable. */
    char *ending; /* This is a sentence on an end that was neither normal nor asked for, or NULL. */
} Recording;

typedef struct Recorder Recorder;

/* Returns a session's recorder. Only session_new() calls this. */
Recorder *recorder_new(Session *session);

const Recording *recorder_recording(const Session *session);

/* Tells whether a recorder's process is still there. */
gboolean recorder_is_busy(const Session *session);

/* Fails if a recording is under way, or if the plan cannot be started. */
gboolean recorder_start(Session *session, const RecordingPlan *plan, GError **error);

/*
 * Ends the recording, and with it the command, by SIGTERM. A process that was already running goes
 * on. A second call uses SIGKILL, which may cut the run short.
 */
void recorder_stop(Session *session);

/* Forgets a recording that has ended. Its file stays. */
void recorder_dismiss(Session *session);

/* Stops the recording before the viewer exits, and waits a while for its file to be finished. */
void recorder_leave(Session *session);
