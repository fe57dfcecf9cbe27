/* The files and commands that put an order to use. */
#pragma once

#include "analysis/order.h"

typedef struct {
    PgLinker linker;
    char *path;           /* of the order, or of BOLT's profile; absolute */
    char *functions_path; /* for BOLT only */
    GStrv flags;          /* for the compiler driver's link */
    GStrv before;         /* for mold only: the pre-link, less its output and inputs */
    GStrv after;          /* for BOLT only: llvm-bolt, less its input and output */
} CliRecipe;

void cli_recipe_init(CliRecipe *recipe, const PgLinkOrder *order, const char *output);
void cli_recipe_clear(CliRecipe *recipe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliRecipe, cli_recipe_clear)

gboolean cli_recipe_write(const CliRecipe *recipe, const PgLinkOrder *order, GError **error);

/* A new list: the words of `first`, and then the NULL-terminated arguments. */
GStrv cli_words_with(GStrv first, ...) G_GNUC_NULL_TERMINATED;
