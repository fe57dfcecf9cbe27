#include "lib/export/linker_order.h"

#include <string.h>

#include "lib/analysis/order/elf/renaming.h"
#include "lib/export/bolt_profile.h"

#define STARTUP_SECTION ".text.startup"
#define COLD_PREFIX ".text.unlikely."

/* What GCC and LLVM put before a symbol's name to name its section. */
static const char *const prefixes[PG_AREA_COUNT][5] = {
    [PG_AREA_TEXT] = {".text.", ".text.startup.", ".text.hot.", ".text.exit."},
    [PG_AREA_RODATA] = {".rodata."},
    [PG_AREA_RELRO] = {".data.rel.ro.", ".data.rel.ro.local."},
    [PG_AREA_DATA] = {".data.", ".data.rel.", ".data.rel.local."},
    [PG_AREA_BSS] = {".bss."},
};

typedef struct {
    const PgLinkOrder *order;
    GString *text;
    GHashTable *written;
    GHashTable *split;   /* the names of functions that have a cold part */
    GHashTable *present; /* every name in the binary */
    gboolean has_gcc_lto;
    /* The writer is making the script of patterns that goes with lld's list. */
    gboolean only_patterns;
} Writer;

const char *pg_linker_name(PgLinker linker)
{
    static const char *const names[] = {"lld", "gold", "bfd", "mold", "bolt"};
    return names[linker];
}

static gboolean is_script(PgLinker linker)
{
    return linker == PG_LINKER_BFD || linker == PG_LINKER_MOLD;
}

static void write_entry(Writer *writer, const char *prefix, const char *name)
{
    char *entry = g_strconcat(prefix, name, NULL);
    if (!g_hash_table_add(writer->written, entry))
        return;
    /* Quotes would make lld take the wildcard literally. */
    const char *quote = g_str_has_suffix(entry, "*") ? "" : "\"";
    if (is_script(writer->order->linker) || writer->only_patterns)
        g_string_append_printf(writer->text, "    *(%s%s%s)\n", quote, entry, quote);
    else
        g_string_append_printf(writer->text, "%s\n", entry);
}

/*
 * Returns, as a new string, the function that NAME.cold or NAME.cold.N is a part of. Returns NULL
 * for any other name.
 */
static char *find_parent(const char *name)
{
    const char *suffix = g_strrstr(name, ".cold");
    if (!suffix || strspn(suffix + 5, ".0123456789") != strlen(suffix + 5))
        return NULL;
    return g_strndup(name, suffix - name);
}

/*
 * Writes the sections that a symbol may lie in. `spelling` is the symbol's `name` itself, or a name
 * or pattern that stands for it in a later build.
 */
static void write_sections(Writer *writer, PgArea area, const char *name, const char *spelling)
{
    /* A linker tries each pattern on every section, and rustc uses only the first prefix. */
    gboolean is_rust_pattern = g_str_has_suffix(spelling, PG_RUST_PATTERN_END);
    for (int i = 0; prefixes[area][i] && !(i && is_rust_pattern); i++)
        write_entry(writer, prefixes[area][i], spelling);
    if (area != PG_AREA_TEXT)
        return;
    /* This section holds a function that is marked cold, or else the cold part of one. */
    if (!g_hash_table_contains(writer->split, name))
        write_entry(writer, COLD_PREFIX, spelling);
    g_autofree char *parent = find_parent(spelling);
    if (parent) {
        write_entry(writer, COLD_PREFIX, parent);
        write_entry(writer, ".text.split.", parent);
    }
}

static void write_spelling(Writer *writer, PgArea area, const char *name, const char *spelling)
{
    if (writer->order->linker == PG_LINKER_LLD)
        write_entry(writer, "", spelling);
    else
        write_sections(writer, area, name, spelling);
}

static void write_name(Writer *writer, PgArea area, const PgPieceName *linked)
{
    gboolean is_list = writer->order->linker == PG_LINKER_LLD && !writer->only_patterns;
    gboolean uses_pattern = linked->pattern && !is_list;
    if (uses_pattern)
        write_sections(writer, area, linked->text, linked->pattern);
    if (writer->only_patterns || !pg_name_is_plain(linked->text))
        return;
    g_autofree char *name =
        g_strndup(linked->text, strchrnul(linked->text + 1, '@') - linked->text);
    if (!uses_pattern)
        write_spelling(writer, area, name, name);

    /* Link-time optimisation renames a static symbol, perhaps after its section was named. */
    const char *suffix = strstr(name, PG_GCC_LTO_SUFFIX) ?: strstr(name, PG_THIN_LTO_SUFFIX);
    g_autofree char *original = suffix ? g_strndup(name, suffix - name) : NULL;
    if (original && (!is_list || !g_hash_table_contains(writer->present, original)))
        write_spelling(writer, area, name, original);

    g_auto(GStrv) spares = linked->pattern ? NULL : pg_renaming_spares(name, writer->has_gcc_lto);
    for (GStrv spare = spares; spare && *spare; spare++)
        if (!g_hash_table_contains(writer->present, *spare))
            write_spelling(writer, area, name, *spare);
}

static void write_piece(Writer *writer, const PgPiece *piece)
{
    const PgPieces *pieces = writer->order->pieces;
    for (uint32_t i = 0; i < piece->name_count; i++)
        write_name(writer, piece->area,
                   &g_array_index(pieces->names, PgPieceName, piece->first_name + i));
    if (writer->order->linker != PG_LINKER_LLD && pg_piece_is_startup(pieces, piece))
        write_entry(writer, STARTUP_SECTION, "");
}

static void write_pieces(Writer *writer, const GArray *indices)
{
    for (guint i = 0; i < indices->len; i++)
        write_piece(writer, pg_piece(writer->order->pieces, g_array_index(indices, uint32_t, i)));
}

static void write_area(Writer *writer, PgArea area)
{
    const GArray *wanted = writer->order->wanted[area];
    PgLinker linker = writer->order->linker;
    if (!wanted->len)
        return;
    if (is_script(linker))
        g_string_append_printf(writer->text, "SECTIONS {\n  %s.ordered %s: {\n", pg_area_name(area),
                               linker == PG_LINKER_MOLD ? "0 " : "");
    write_pieces(writer, wanted);
    if (area == PG_AREA_TEXT)
        write_pieces(writer, writer->order->likely);
    if (linker == PG_LINKER_BFD)
        g_string_append_printf(writer->text, "  }\n} INSERT %s %s;\n",
                               pg_order_goes_last(linker, area) ? "AFTER" : "BEFORE",
                               pg_area_name(area));
    else if (linker == PG_LINKER_MOLD)
        g_string_append(writer->text, "  }\n}\n");
}

static Writer start_writer(const PgLinkOrder *order, const char *heading)
{
    Writer writer = {.order = order,
                     .text = g_string_new(heading),
                     .written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .split = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .present = g_hash_table_new(g_str_hash, g_str_equal)};
    for (guint i = 0; i < order->pieces->names->len; i++) {
        const char *name = g_array_index(order->pieces->names, PgPieceName, i).text;
        g_hash_table_add(writer.present, (char *)name);
        writer.has_gcc_lto |= strstr(name, PG_GCC_LTO_SUFFIX) != NULL;
        char *parent = find_parent(name);
        if (parent)
            g_hash_table_add(writer.split, parent);
    }
    return writer;
}

static GString *finish_writer(Writer *writer)
{
    g_hash_table_unref(writer->written);
    g_hash_table_unref(writer->split);
    g_hash_table_unref(writer->present);
    return writer->text;
}

GString *pg_linker_order_format_patterns(const PgLinkOrder *order)
{
    Writer writer = start_writer(order, PG_PATTERNS_HEADING "SECTIONS {\n  .text.ordered : {\n");
    writer.only_patterns = TRUE;
    write_pieces(&writer, order->wanted[PG_AREA_TEXT]);
    write_pieces(&writer, order->likely);
    g_string_append(writer.text, "  }\n} INSERT BEFORE .text;\n");
    return finish_writer(&writer);
}

GString *pg_linker_order_format(const PgLinkOrder *order)
{
    if (order->linker == PG_LINKER_BOLT)
        return pg_bolt_format_functions(order);
    Writer writer = start_writer(order, NULL);
    for (PgArea area = 0; area < PG_AREA_COUNT; area++)
        write_area(&writer, area);
    /* GCC and LLVM give this section different types, and mold cannot read an object with two. */
    if (order->linker == PG_LINKER_MOLD)
        g_string_append(writer.text, "SECTIONS {\n  .eh_frame 0 : { *(.eh_frame) }\n}\n");
    return finish_writer(&writer);
}

/* A path with a comma goes through -Xlinker, because -Wl would split it there. */
static void add_linker_option(GStrvBuilder *words, const char *option, const char *path)
{
    gboolean has_comma = strchr(path, ',') != NULL;
    if (has_comma)
        g_strv_builder_add(words, "-Xlinker");
    g_autofree char *word = g_strconcat(has_comma ? "" : "-Wl,", option, "=", path, NULL);
    g_strv_builder_add(words, word);
}

GStrv pg_linker_order_flags(PgLinker linker, const char *path, const char *patterns_path)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *choice = g_strconcat("-fuse-ld=", pg_linker_name(linker), NULL);
    g_strv_builder_add(words, linker == PG_LINKER_BOLT ? "-Wl,--emit-relocs" : choice);
    if (linker == PG_LINKER_LLD) {
        add_linker_option(words, "--symbol-ordering-file", path);
        g_strv_builder_add(words, "-Wl,--no-warn-symbol-ordering");
        if (patterns_path)
            add_linker_option(words, "--script", patterns_path);
    } else if (linker == PG_LINKER_GOLD) {
        add_linker_option(words, "--section-ordering-file", path);
    } else if (linker == PG_LINKER_BFD) {
        add_linker_option(words, "--script", path);
    }
    return g_strv_builder_end(words);
}
