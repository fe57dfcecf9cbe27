#include "formats/linker_order.h"

#include <string.h>

#include "formats/bolt_profile.h"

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
    GHashTable *split; /* the names of functions that have a cold part */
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
    if (is_script(writer->order->linker))
        g_string_append_printf(writer->text, "    *(\"%s\")\n", entry);
    else
        g_string_append_printf(writer->text, "%s\n", entry);
}

/* A new string: the function that NAME.cold or NAME.cold.N is a part of. Otherwise NULL. */
static char *find_parent(const char *name)
{
    const char *suffix = g_strrstr(name, ".cold");
    if (!suffix || strspn(suffix + 5, ".0123456789") != strlen(suffix + 5))
        return NULL;
    return g_strndup(name, suffix - name);
}

static void write_sections(Writer *writer, PgArea area, const char *name)
{
    for (const char *const *prefix = prefixes[area]; *prefix; prefix++)
        write_entry(writer, *prefix, name);
    if (area != PG_AREA_TEXT)
        return;
    /* This section holds a function that is marked cold, or else the cold part of one. */
    if (!g_hash_table_contains(writer->split, name))
        write_entry(writer, COLD_PREFIX, name);
    g_autofree char *parent = find_parent(name);
    if (parent) {
        write_entry(writer, COLD_PREFIX, parent);
        write_entry(writer, ".text.split.", parent);
    }
}

static void write_name(Writer *writer, PgArea area, const char *name)
{
    if (writer->order->linker == PG_LINKER_LLD)
        write_entry(writer, "", name);
    else
        write_sections(writer, area, name);
}

static void write_piece(Writer *writer, const PgPiece *piece)
{
    const PgPieces *pieces = writer->order->pieces;
    for (uint32_t i = 0; i < piece->name_count; i++) {
        const char *linked = pg_piece_name(pieces, piece, i);
        if (!pg_name_is_plain(linked))
            continue;
        g_autofree char *name = g_strndup(linked, strchrnul(linked + 1, '@') - linked);
        write_name(writer, piece->area, name);

        /* Link-time optimisation renames a static symbol, perhaps after its section was named. */
        char *suffix = strstr(name, ".lto_priv.");
        suffix = suffix ? suffix : strstr(name, ".llvm.");
        if (suffix && writer->order->linker != PG_LINKER_LLD) {
            *suffix = '\0';
            write_name(writer, piece->area, name);
        }
    }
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

GString *pg_linker_order_format(const PgLinkOrder *order)
{
    if (order->linker == PG_LINKER_BOLT)
        return pg_bolt_format_functions(order);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) split = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < order->pieces->names->len; i++) {
        char *parent = find_parent(g_array_index(order->pieces->names, PgPieceName, i).text);
        if (parent)
            g_hash_table_add(split, parent);
    }
    Writer writer = {order, g_string_new(NULL), written, split};
    for (PgArea area = 0; area < PG_AREA_COUNT; area++)
        write_area(&writer, area);
    /* GCC and LLVM give this section different types, and mold cannot read an object with two. */
    if (order->linker == PG_LINKER_MOLD)
        g_string_append(writer.text, "SECTIONS {\n  .eh_frame 0 : { *(.eh_frame) }\n}\n");
    return writer.text;
}

/* -Wl would split a path at its commas. */
static void add_linker_option(GStrvBuilder *words, const char *option, const char *path)
{
    gboolean has_comma = strchr(path, ',') != NULL;
    if (has_comma)
        g_strv_builder_add(words, "-Xlinker");
    g_autofree char *word = g_strconcat(has_comma ? "" : "-Wl,", option, "=", path, NULL);
    g_strv_builder_add(words, word);
}

GStrv pg_linker_order_flags(PgLinker linker, const char *path)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *choice = g_strconcat("-fuse-ld=", pg_linker_name(linker), NULL);
    g_strv_builder_add(words, linker == PG_LINKER_BOLT ? "-Wl,--emit-relocs" : choice);
    if (linker == PG_LINKER_LLD) {
        add_linker_option(words, "--symbol-ordering-file", path);
        g_strv_builder_add(words, "-Wl,--no-warn-symbol-ordering");
    } else if (linker == PG_LINKER_GOLD) {
        add_linker_option(words, "--section-ordering-file", path);
    } else if (linker == PG_LINKER_BFD) {
        add_linker_option(words, "--script", path);
    }
    return g_strv_builder_end(words);
}
