/* `pagein order --link`: links with the order, and records the result. */
#pragma once

#include "cli/order/recipe.h"
#include "cli/order/run.h"

typedef struct {
    char *path; /* of the new binary */
    PgPieces *pieces;
    GPtrArray *runs; /* a CliOrderRun for each of the original ones */
} CliRelinked;

void cli_relinked_clear(CliRelinked *relinked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliRelinked, cli_relinked_clear)

/* Comes first: fails if a name that cli_relink() needs is taken, perhaps by the original. */
gboolean cli_relink_check_names(const char *binary, const char *output, GError **error);

/*
 * The new binary stands in the original's place while it is recorded, so that scripts, rpaths and
 * dlopen() find it. It ends up as BINARY.ordered, and the original is put back whatever happens.
 */
gboolean cli_relink(CliRelinked *relinked, const char *binary, const char *command,
                    const CliRecipe *recipe, const GPtrArray *runs, GError **error);
