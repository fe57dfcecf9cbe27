/* The options that pick events: --pid, --process, --mapping, --kind, --from and --until. */
#pragma once

#include "analysis/selection.h"
#include "reading.h"

typedef struct {
    GStrv pids; /* as typed, like the next three */
    GStrv kinds;
    char *from;
    char *until;
    PgCriteria criteria;
    PgSelection selection;
} CliFilters;

/* Six entries for a command's options. */
/* clang-format off */
#define CLI_FILTER_OPTIONS(filters)                                                                \
    {"pid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(filters)->pids,                                   \
     "Only these processes, between commas", "PID"},                                               \
    {"process", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(filters)->criteria.programs,                  \
     "Only programs of this name, which may have * and ?", "NAME"},                                \
    {"mapping", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(filters)->criteria.mappings,                  \
     "Only pages of this path, file name, [heap], [stack] or [anon]; likewise", "NAME"},           \
    {"kind", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(filters)->kinds,                                 \
     "Only these events, such as touch or major,swap-in", "KIND"},                                 \
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &(filters)->from,                                        \
     "Only from this mark on, or this time, such as 250ms", "WHEN"},                               \
    {"until", 0, 0, G_OPTION_ARG_FILENAME, &(filters)->until,                                      \
     "Only before this mark or time", "WHEN"}
/* clang-format on */

/* Makes sense of what was typed. */
gboolean cli_filters_parse(CliFilters *filters, GError **error);

gboolean cli_filters_are_set(const CliFilters *filters);

/* Readies `selection` for an open reading. Fails if that has no times to filter by. */
gboolean cli_filters_start(CliFilters *filters, const CliReading *reading, GError **error);

/* After the replay: fails if a mark never came, and says so if nothing was left. */
gboolean cli_filters_finish(const CliFilters *filters, GError **error);

void cli_filters_clear(CliFilters *filters);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliFilters, cli_filters_clear)
