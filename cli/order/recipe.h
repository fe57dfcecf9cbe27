/* The files and commands that put an order to use. */
#pragma once

#include "lib/analysis/order/order.h"

typedef struct {
    PgLinker linker;
    char *path;           /* of the order, or of BOLT's profile; absolute */
    char *companion_path; /* of BOLT's order of functions, or of lld's patterns; or NULL */
    gboolean is_stream;   /* `path` is no file that a link could read later */
    GStrv flags;          /* for the compiler driver's link */
    GStrv before;         /* for mold only: the pre-link, less its output and inputs */
    GStrv after;          /* for BOLT only: llvm-bolt, less its input and output */
} CliRecipe;

/* Tells whether `output` is standard output, a pipe or the like, with no place for a companion. */
gboolean cli_recipe_is_stream(const char *output);

void cli_recipe_init(CliRecipe *recipe, const PgLinkOrder *order, const char *output);
void cli_recipe_clear(CliRecipe *recipe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliRecipe, cli_recipe_clear)

/* Writes the order and its companion. It replaces no companion that pagein did not write. */
gboolean cli_recipe_write(const CliRecipe *recipe, const PgLinkOrder *order, GError **error);

/* A new list: the words of `first`, and then the NULL-terminated arguments. */
GStrv cli_words_with(GStrv first, ...) G_GNUC_NULL_TERMINATED;
