/*
 * mold takes no order, but keeps that of its input. So GNU ld first joins a link's objects and
 * static libraries into one object, in order, and mold links that.
 */
#pragma once

#include "cli/order/recipe.h"

/*
 * Runs the pre-link and then the link, and fails if either does. `command` must be a plain call of
 * the compiler driver.
 */
gboolean cli_link_with_mold(const CliRecipe *recipe, const char *command, GError **error);
