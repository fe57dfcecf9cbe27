/*
 * What lies at each resolved path, as a recorder finds it a moment after the program did. Answers
 * are kept for a second. The links that the run makes are known from its calls, since it may have
 * removed them again by the time that the recorder looks.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct PgFileFacts PgFileFacts;

typedef struct {
    uint32_t mode; /* as in stat(); 0 if nothing is there */
    uint64_t size_bytes;
    uint64_t modified_ns;
    char *target; /* of a link; otherwise NULL */
} PgFileFact;

PgFileFacts *pg_file_facts_new(void);
void pg_file_facts_free(PgFileFacts *facts);

/* It lasts until the next call. Nothing is found within /proc, /sys and /dev. */
const PgFileFact *pg_file_facts_get(PgFileFacts *facts, const char *path);

/* The run has removed or replaced something; with a link to `target`, unless that is NULL. */
void pg_file_facts_change(PgFileFacts *facts, const char *path, const char *target);

/* Forgets all answers, or only if they are old. */
void pg_file_facts_forget(PgFileFacts *facts);
void pg_file_facts_expire(PgFileFacts *facts, uint64_t time_ns);

/* What the kernel runs a program with, from its #! line or PT_INTERP. A new string, or NULL. */
char *pg_file_interpreter(const char *path);
