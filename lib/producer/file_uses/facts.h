/*
 * Tells what lies at each resolved path, as a recorder finds it a moment after the program did.
 * Answers are kept for a second. The links that the run makes are learnt from its calls, since the
 * run may have removed them again by the time that the recorder looks.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct PgFileFacts PgFileFacts;

typedef struct {
    uint32_t mode; /* The mode from stat(), or 0 if nothing is there. */
    uint64_t size_bytes;
    uint64_t modified_ns;
    char *target; /* The target of a link, or NULL for anything else. */
} PgFileFact;

PgFileFacts *pg_file_facts_new(void);
void pg_file_facts_free(PgFileFacts *facts);

/*
 * Returns what lies at `path`. The answer belongs to `facts`, and lasts until the next call. A path
 * within /proc, /sys or /dev is not looked up, so nothing is found there.
 */
const PgFileFact *pg_file_facts_get(PgFileFacts *facts, const char *path);

/*
 * Records that the run has created, removed or replaced whatever is at `path`. If the run made a
 * link there, `target` is its target. Otherwise `target` is NULL.
 */
void pg_file_facts_change(PgFileFacts *facts, const char *path, const char *target);

/* Forgets every answer that was looked up. The links that the run made stay known. */
void pg_file_facts_forget(PgFileFacts *facts);

/* Calls pg_file_facts_forget() if a second has passed since this function last did so. */
void pg_file_facts_expire(PgFileFacts *facts, uint64_t time_ns);

/*
 * Returns the interpreter that a program names in its #! line or PT_INTERP, as a new string.
 * Returns NULL if the program names none, or cannot be read.
 */
char *pg_file_interpreter(const char *path);
