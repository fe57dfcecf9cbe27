/* Writes Listen notes for notes.c. It joins each call of listen() to the bind() before it. */
#pragma once

#include "lib/producer/file_uses/notes.h"

typedef struct PgListeners PgListeners;

/* Returns a new PgListeners, which borrows `producer`. */
PgListeners *pg_listeners_new(PgProducer *producer);
void pg_listeners_free(PgListeners *listeners);

/* Takes an event whose action is PG_FILE_BIND or PG_FILE_LISTEN. */
void pg_listeners_add(PgListeners *listeners, const PgFileEvent *event);

/* Forgets the sockets of an address space. */
void pg_listeners_end_space(PgListeners *listeners, uint32_t space);
