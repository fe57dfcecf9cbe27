/* The files and commands that put an order to use. */
#pragma once

#include "lib/analysis/order/order.h"

typedef struct {
    PgLinker linker;
    /* This is the order, or BOLT's profile. The path is absolute unless it is a stream. */
    char *path;
    char *companion_path; /* This is BOLT's order of functions, or lld's patterns, or NULL. */
    gboolean is_stream;   /* `path` is not a file that a link could read later. */
    GStrv flags;          /* These flags go to the compiler driver for the link. */
    GStrv before; /* For mold only, this is the pre-link command without its output and inputs. */
    GStrv after;  /* For BOLT only, this is the llvm-bolt command without its input and output. */
} CliRecipe;

/* Tells whether `output` is standard output, a pipe or the like, with no place for a companion. */
gboolean cli_recipe_is_stream(const char *output);

void cli_recipe_init(CliRecipe *recipe, const PgLinkOrder *order, const char *output);
void cli_recipe_clear(CliRecipe *recipe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliRecipe, cli_recipe_clear)

/* Writes the order and its companion. It replaces no companion that pagein did not write. */
gboolean cli_recipe_write(const CliRecipe *recipe, const PgLinkOrder *order, GError **error);

/* Returns a new list of the words of `first`, which may be NULL, and then the other arguments. */
GStrv cli_words_with(GStrv first, ...) G_GNUC_NULL_TERMINATED;
