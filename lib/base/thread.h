/* Threads that leave every signal to the program that started them. */
#pragma once

#include <glib.h>

/* NULL if the system allows no more threads. */
GThread *pg_thread_new(const char *name, GThreadFunc function, void *data, GError **error);

/* A lock that a busy thread cannot take straight back. All zeroes is unlocked. It does not nest. */
typedef struct {
    GMutex turnstile; /* Whoever waits for `mutex` holds this. */
    GMutex mutex;
} PgFairLock;

void pg_fair_lock(PgFairLock *lock);
void pg_fair_unlock(PgFairLock *lock);
