/* What the commands that study a run's memory have in common: --at, --idle, and which runs do. */
#pragma once

#include "cli/reading.h"
#include "lib/analysis/memory/study.h"

/* All zeroes asks for the peak. It must outlive a study of its `request`. */
typedef struct {
    char *at; /* These two are as they were typed, or NULL. */
    char *idle;
    PgStudyRequest request;
} CliStudyOptions;

/* These are the two entries for a command's table of options. */
/* clang-format off */
#define CLI_STUDY_OPTIONS(options)                                                                 \
    {"at", 0, 0, G_OPTION_ARG_FILENAME, &(options)->at,                                            \
     "Split the memory at this mark or time, or at the end (default: peak)", "WHEN"},              \
    {"idle", 0, 0, G_OPTION_ARG_FILENAME, &(options)->idle,                                        \
     "A page is cold once it has not been accessed for this long", "TIME"}
/* clang-format on */

/* Fills in the `request` from what was typed, or fails with a usage error. */
gboolean cli_study_options_parse(CliStudyOptions *options, GError **error);

void cli_study_options_clear(CliStudyOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliStudyOptions, cli_study_options_clear)

/*
 * Fails unless the run says what was resident, and the filters leave its processes whole. A command
 * that can do without the memory gives NULL for `error`.
 */
gboolean cli_study_suits(const CliReading *reading, GError **error);

/*
 * Returns the answer of a study that the command can do without. If the study fails, this returns
 * NULL and adds a caveat to the reading. It also returns NULL if `study` is NULL.
 */
const PgMemoryAnswer *cli_study_answer_if_any(CliReading *reading, PgStudy *study);
