/*
 * A prefetch plan lists the look-ups and reads that a start needs, in order of first need.
 * docs/reference/prefetch.md describes its text. All but pg_fetch_plan_text() needs only libc,
 * because a program that reads a plan ahead has no time to load more.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/ranges.h"

#define PG_FETCH_PLAN_HEADER "pagein-plan"
#define PG_FETCH_PLAN_VERSION 1
#define PG_FETCH_PLAN_MAX_BYTES (64 << 20)
#define PG_FETCH_PROBLEM_BYTES 512

/* An aligned stretch of this size is much faster to read whole than in many parts. */
#define PG_FETCH_STRETCH_BYTES (UINT64_C(2) << 20)

typedef enum {
    PG_FETCH_LOOK, /* Look the path up, whether or not anything is there. */
    PG_FETCH_LIST, /* Read the names in a folder. */
    PG_FETCH_READ, /* Read ranges of a regular file. */
    PG_FETCH_ACTION_COUNT
} PgFetchAction;

/* A path that the plan names, and what was there when the plan was made. */
typedef struct {
    const char *path; /* The path is absolute. */
    size_t index;     /* This is the file's place in the plan's `files`. */
    bool is_read;     /* Some step reads the file. */
    bool has_size;
    bool has_time;
    uint64_t size_bytes;
    uint64_t modified_ns;
    char text[];
} PgFetchFile;

typedef struct {
    PgFetchAction action;
    PgFetchFile *file;
    size_t first_range; /* This is an index into the plan's `ranges`. */
    size_t range_count; /* A read that has no ranges takes the whole file. */
} PgFetchStep;

/* Read the fields freely. A zeroed PgFetchPlan is empty. */
typedef struct {
    PgFetchStep *steps;
    size_t step_count;
    PgRange *ranges;
    size_t range_count;
    PgFetchFile **files; /* Each path is here once, in the order of its first step. */
    size_t file_count;
    void *by_path;
} PgFetchPlan;

void pg_fetch_plan_clear(PgFetchPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgFetchPlan, pg_fetch_plan_clear)

/* Appends a step, and returns its file, in which the caller may set the size and the time. */
PgFetchFile *pg_fetch_plan_add(PgFetchPlan *plan, PgFetchAction action, const char *path);

/* Appends a range to the last step, or lengthens the step's last range if the two adjoin. */
void pg_fetch_plan_add_range(PgFetchPlan *plan, PgRange range);

/* Returns how many bytes a step reads. A whole file counts as 0 if the plan lacks its size. */
uint64_t pg_fetch_step_bytes(const PgFetchPlan *plan, const PgFetchStep *step);

/* Returns the word that begins an action's line, such as "read". */
const char *pg_fetch_action_name(PgFetchAction action);

/* Tells whether `status` describes a regular file of the size and the time that the plan has. */
bool pg_fetch_file_is_current(const PgFetchFile *file, const struct stat *status);

/*
 * Reads a plan's text into an empty plan, which the caller must clear even after a failure. It
 * opens only a regular file. On failure, `problem` gets a phrase with the cause and the way out.
 */
bool pg_fetch_plan_read(PgFetchPlan *plan, const char *path, char problem[PG_FETCH_PROBLEM_BYTES]);

/* Works as pg_fetch_plan_read() does, on `size_bytes` of text and a zero byte. It changes them. */
bool pg_fetch_plan_parse(PgFetchPlan *plan, char *text, size_t size_bytes,
                         char problem[PG_FETCH_PROBLEM_BYTES]);

/* Returns a plan's text as a new string. `comment` is one line about the plan, or NULL. */
GString *pg_fetch_plan_text(const PgFetchPlan *plan, const char *comment);
