/*
 * mold takes no order, but keeps that of its input. So GNU ld first joins a link's objects and
 * static libraries into one object, in order, and mold links that.
 */
#pragma once

#include "cli/order/recipe.h"

/* Runs both steps. `command` must be a plain call of the compiler driver. */
gboolean cli_link_with_mold(const CliRecipe *recipe, const char *command, GError **error);
