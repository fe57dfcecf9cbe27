#include "lib/analysis/order/elf/renaming.h"

#include <string.h>

#define RUST_HASH_START "17h"
#define RUST_HASH_DIGITS 16

/*
 * A symbol is still found after an edit that adds or removes this many clones or static variables.
 */
#define MAX_SHIFT 2
#define MAX_SPARE_DIGITS 6

/* Returns a new glob for a name such as "_ZN3app4main17h0123456789abcdefE", or NULL. */
static char *rust_pattern(const char *name)
{
    const char *start = g_str_has_prefix(name, "_ZN") ? g_strrstr(name, RUST_HASH_START) : NULL;
    const char *hash = start ? start + strlen(RUST_HASH_START) : "";
    if (strspn(hash, G_CSET_DIGITS "abcdef") != RUST_HASH_DIGITS || hash[RUST_HASH_DIGITS] != 'E')
        return NULL;
    return g_strdup_printf("%.*s" PG_RUST_PATTERN_END, (int)(start - name), name);
}

void pg_renaming_count(const char *name, GHashTable *rust_paths)
{
    char *pattern = rust_pattern(name);
    if (!pattern)
        return;
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(rust_paths, pattern));
    g_hash_table_insert(rust_paths, pattern, GUINT_TO_POINTER(count + 1));
}

char *pg_renaming_pattern(const char *name, gboolean is_function, GHashTable *rust_paths)
{
    if (name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.$")])
        return NULL;
    /* Rust's hash follows the crate's version and the number of the item's `impl` block. It also
     * tells apart the instances of a generic function, which a glob would bring along. */
    g_autofree char *rust = rust_pattern(name);
    if (rust && GPOINTER_TO_UINT(g_hash_table_lookup(rust_paths, rust)) == 1)
        return g_steal_pointer(&rust);

    const char *dot = strrchr(name, '.');
    if (!dot || dot == name || !dot[1] || dot[1 + strspn(dot + 1, G_CSET_DIGITS)])
        return NULL;
    /* ThinLTO appends a hash of the source file to a static symbol that another file uses. */
    g_autofree char *stem = g_strndup(name, dot + 1 - name);
    if (g_str_has_suffix(stem, PG_THIN_LTO_SUFFIX))
        return g_strconcat(stem, "*", NULL);
    /*
     * LLVM's full LTO tells static functions of one name apart by a number, which it counts through
     * all names.
     */
    gboolean is_numbered =
        is_function && strchr(name, '.') == dot && !g_str_has_prefix(name, "__cxx_global_");
    return is_numbered ? g_strconcat(stem, "[0-9]*", NULL) : NULL;
}

/* GCC numbers the clones of each name, and the static variables of each file, from 0. */
static void add_shifted(GStrvBuilder *spares, const char *name)
{
    const char *dot = strchr(name, '.');
    while (dot && !g_ascii_isdigit(dot[1]))
        dot = strchr(dot + 1, '.');
    if (!dot || strspn(dot + 1, G_CSET_DIGITS) > MAX_SPARE_DIGITS)
        return;
    char *rest;
    int number = (int)g_ascii_strtoll(dot + 1, &rest, 10);
    for (int other = MAX(number - MAX_SHIFT, 0); other <= number + MAX_SHIFT; other++) {
        g_autofree char *spare = g_strdup_printf("%.*s.%d%s", (int)(dot - name), name, other, rest);
        g_strv_builder_add(spares, spare);
    }
}

GStrv pg_renaming_spares(const char *name, gboolean has_gcc_lto)
{
    g_autoptr(GStrvBuilder) spares = g_strv_builder_new();
    add_shifted(spares, name);
    /* A static symbol gets this suffix once LTO puts one of its users into another part. */
    if (has_gcc_lto && !strstr(name, PG_GCC_LTO_SUFFIX)) {
        g_autofree char *spare = g_strconcat(name, PG_GCC_LTO_SUFFIX "0", NULL);
        g_strv_builder_add(spares, spare);
    }
    return g_strv_builder_end(spares);
}
