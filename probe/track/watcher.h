/* A thread that answers the kernel at once, however busy the probe's main thread is. */
#pragma once

#include <glib.h>

typedef struct ProbeWatcher ProbeWatcher;

/*
 * Starts a thread that calls `answer` each time that `fd` is woken. Returns NULL if the system
 * lacks the resources.
 */
ProbeWatcher *probe_watcher_new(const char *name, int fd, void (*answer)(void *data), void *data);

/* Waits for the thread to end, and frees the watcher. */
void probe_watcher_free(ProbeWatcher *watcher);
