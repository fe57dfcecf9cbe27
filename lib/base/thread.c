#include "lib/base/thread.h"

#include <signal.h>

GThread *pg_thread_new(const char *name, GThreadFunc function, void *data, GError **error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_try_new(name, function, data, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

void pg_fair_lock(PgFairLock *lock)
{
    g_mutex_lock(&lock->turnstile);
    g_mutex_lock(&lock->mutex);
    g_mutex_unlock(&lock->turnstile);
}

void pg_fair_unlock(PgFairLock *lock)
{
    g_mutex_unlock(&lock->mutex);
}
