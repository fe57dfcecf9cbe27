/* Starts threads that leave every signal to the program that started them, and offers a lock. */
#pragma once

#include <glib.h>

/* Returns a new thread with all signals blocked, or NULL if the system allows no more threads. */
GThread *pg_thread_new(const char *name, GThreadFunc function, void *data, GError **error);

/*
 * A lock that a busy thread cannot take straight back while another waits for it. A zeroed
 * PgFairLock is unlocked. The lock is not recursive.
 */
typedef struct {
    GMutex turnstile; /* Whoever waits for `mutex` holds this. */
    GMutex mutex;
} PgFairLock;

void pg_fair_lock(PgFairLock *lock);
void pg_fair_unlock(PgFairLock *lock);
