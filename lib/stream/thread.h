/* Threads that leave every signal to the program that started them. */
#pragma once

#include <glib.h>

/* NULL if the system allows no more threads. */
GThread *pg_thread_new(const char *name, GThreadFunc function, void *data, GError **error);
