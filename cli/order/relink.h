/* `pagein order --link`: links with the order, and records the result. */
#pragma once

#include "cli/order/recipe.h"
#include "cli/order/run.h"

typedef struct {
    char *path; /* This is the path of the new binary. */
    PgPieces *pieces;
    GPtrArray *runs; /* CliOrderRun, one for each original run */
} CliRelinked;

void cli_relinked_clear(CliRelinked *relinked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliRelinked, cli_relinked_clear)

/*
 * Fails if a name that cli_relink() needs is taken, perhaps by an original that an earlier relink
 * left behind. Call it before anything is written.
 */
gboolean cli_relink_check_names(const char *binary, const char *output, GError **error);

/*
 * Links with `command` and the order, records each of `runs` again, and fills in `relinked`. The
 * new binary stands in the original's place while it is recorded, so that scripts, rpaths and
 * dlopen() find it. It ends up as BINARY.ordered. The original is put back even if a step fails.
 */
gboolean cli_relink(CliRelinked *relinked, const char *binary, const char *command,
                    const CliRecipe *recipe, const GPtrArray *runs, GError **error);
