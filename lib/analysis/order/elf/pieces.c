#include "lib/analysis/order/elf/pieces.h"

#include <string.h>

#include "lib/analysis/order/elf/renaming.h"
#include "lib/base/compare.h"

/* A gap that is wider than this is not padding: it holds something that has no symbol. */
#define MAX_PADDING_BYTES 63
#define USUAL_ALIGNMENT_BYTES 16

const char *pg_area_name(PgArea area)
{
    static const char *const names[] = {".text", ".rodata", ".data.rel.ro", ".data", ".bss"};
    return names[area];
}

PgPieces *pg_pieces_new(void)
{
    PgPieces *pieces = g_new0(PgPieces, 1);
    pieces->pieces = g_array_new(FALSE, FALSE, sizeof(PgPiece));
    pieces->names = g_array_new(FALSE, FALSE, sizeof(PgPieceName));
    pieces->sections = g_array_new(FALSE, FALSE, sizeof(PgSection));
    pieces->relocated = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    pieces->strings = g_string_chunk_new(1 << 16);
    return pieces;
}

void pg_pieces_free(PgPieces *pieces)
{
    g_array_unref(pieces->pieces);
    g_array_unref(pieces->names);
    g_array_unref(pieces->sections);
    g_array_unref(pieces->relocated);
    g_string_chunk_free(pieces->strings);
    g_clear_pointer(&pieces->identity, pg_file_free);
    g_free(pieces);
}

static int compare_symbols(const void *left, const void *right)
{
    const PgSymbol *a = left;
    const PgSymbol *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return PG_COMPARE(b->size_bytes, a->size_bytes);
}

static void add_name(PgPieces *pieces, const PgPieceSymbol *symbol, GHashTable *latest,
                     GHashTable *local_counts, GHashTable *rust_paths)
{
    char *text = (char *)symbol->symbol.name;
    uint32_t index = pieces->names->len;
    PgPieceName name = {.text = text, .piece = pieces->pieces->len - 1, .next_namesake = index};
    g_autofree char *pattern =
        pg_renaming_pattern(text, pg_piece(pieces, name.piece)->area == PG_AREA_TEXT, rust_paths);
    name.pattern = pattern ? g_string_chunk_insert(pieces->strings, pattern) : NULL;
    char *key = pattern ? (char *)name.pattern : text;
    void *earlier;
    if (g_hash_table_lookup_extended(latest, key, NULL, &earlier)) {
        PgPieceName *other = &g_array_index(pieces->names, PgPieceName, GPOINTER_TO_UINT(earlier));
        name.next_namesake = other->next_namesake;
        other->next_namesake = index;
    }
    g_hash_table_insert(latest, key, GUINT_TO_POINTER(index));
    if (symbol->local) {
        name.local_number = GPOINTER_TO_UINT(g_hash_table_lookup(local_counts, text)) + 1;
        g_hash_table_insert(local_counts, text, GUINT_TO_POINTER(name.local_number));
    }
    g_array_append_val(pieces->names, name);
    pg_piece(pieces, name.piece)->name_count++;
}

static PgPiece make_piece(const PgPieces *pieces, const GArray *symbols, guint index)
{
    const PgPieceSymbol *all = (const PgPieceSymbol *)symbols->data;
    const PgSection *section = &g_array_index(pieces->sections, PgSection, all[index].section);
    uint64_t address = all[index].symbol.address;
    uint64_t room = section->address + section->size_bytes - address;
    PgPiece piece = {.address = address,
                     .size_bytes = MIN(all[index].symbol.size_bytes, room),
                     .area = section->area,
                     .sizeless = !all[index].symbol.size_bytes,
                     .first_name = pieces->names->len};

    while (index < symbols->len && all[index].symbol.address - address < MAX(piece.size_bytes, 1))
        index++;
    if (index < symbols->len)
        room = MIN(room, all[index].symbol.address - address);
    if (piece.sizeless)
        piece.size_bytes = room;
    uint64_t aligned = piece.size_bytes + (-(address + piece.size_bytes) % USUAL_ALIGNMENT_BYTES);
    piece.padded_bytes = room - piece.size_bytes <= MAX_PADDING_BYTES ? room : aligned;
    return piece;
}

void pg_pieces_build(PgPieces *pieces, GArray *symbols)
{
    g_array_sort(symbols, compare_symbols);
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) local_counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) rust_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < symbols->len; i++)
        pg_renaming_count(g_array_index(symbols, PgPieceSymbol, i).symbol.name, rust_paths);
    uint64_t covered = 0;
    for (guint i = 0; i < symbols->len; i++) {
        const PgPieceSymbol *symbol = &g_array_index(symbols, PgPieceSymbol, i);
        if (symbol->symbol.address >= covered) {
            PgPiece piece = make_piece(pieces, symbols, i);
            g_array_append_val(pieces->pieces, piece);
            covered = piece.address + piece.size_bytes;
        }
        add_name(pieces, symbol, latest, local_counts, rust_paths);
    }
}

static gboolean add_recorded_symbol(void *key, G_GNUC_UNUSED void *value, void *data)
{
    PgPieceSymbol symbol = {.symbol = *(const PgSymbol *)key};
    g_array_append_val((GArray *)data, symbol);
    return FALSE;
}

static GArray *recorded_functions(const PgFile *file)
{
    GArray *symbols = g_array_new(FALSE, FALSE, sizeof(PgPieceSymbol));
    if (file->symbols[PG_SYMBOL_FUNCTION])
        g_tree_foreach(file->symbols[PG_SYMBOL_FUNCTION], add_recorded_symbol, symbols);
    return symbols;
}

PgPieces *pg_pieces_of_recorded(const PgFile *file)
{
    PgPieces *pieces = pg_pieces_new();
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (guint i = 0; i < file->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(file->segments, Elf64_Phdr, i);
        if (segment->p_flags & PF_X) {
            start = MIN(start, segment->p_vaddr);
            end = MAX(end, segment->p_vaddr + segment->p_memsz);
        }
    }
    if (start >= end)
        return pieces;
    PgSection text = {start, end - start, PG_AREA_TEXT, TRUE};
    g_array_append_val(pieces->sections, text);

    g_autoptr(GArray) all = recorded_functions(file);
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(PgPieceSymbol));
    for (guint i = 0; i < all->len; i++) {
        const PgPieceSymbol *symbol = &g_array_index(all, PgPieceSymbol, i);
        if (symbol->symbol.address - start < text.size_bytes)
            g_array_append_vals(symbols, symbol, 1);
    }
    pg_pieces_build(pieces, symbols);
    return pieces;
}

uint32_t pg_pieces_search(const PgPieces *pieces, uint64_t address)
{
    return PG_FIRST_WHERE(i, pieces->pieces->len,
                          pg_piece(pieces, i)->address + pg_piece(pieces, i)->size_bytes > address);
}

static gboolean has_same_segments(const PgFile *a, const PgFile *b)
{
    if (a->segments->len != b->segments->len)
        return FALSE;
    for (guint i = 0; i < a->segments->len; i++) {
        const Elf64_Phdr *left = &g_array_index(a->segments, Elf64_Phdr, i);
        const Elf64_Phdr *right = &g_array_index(b->segments, Elf64_Phdr, i);
        if (left->p_vaddr != right->p_vaddr || left->p_memsz != right->p_memsz)
            return FALSE;
    }
    return TRUE;
}

static gboolean agrees_with(const PgPieces *pieces, const PgSymbol *symbol)
{
    uint32_t index = pg_pieces_search(pieces, symbol->address);
    if (index == pieces->pieces->len || pg_piece(pieces, index)->address > symbol->address)
        return TRUE; /* The symbol lies outside the pieces, as _init does. */
    const PgPiece *piece = pg_piece(pieces, index);
    for (uint32_t i = 0; i < piece->name_count; i++)
        if (g_str_has_prefix(pg_piece_name(pieces, piece, i), symbol->name))
            return TRUE;
    return FALSE;
}

gboolean pg_pieces_match(const PgPieces *pieces, const PgFile *file)
{
    GBytes *build_id = pieces->identity->build_id;
    if (build_id || file->build_id)
        return build_id && file->build_id && g_bytes_equal(build_id, file->build_id);
    if (!has_same_segments(pieces->identity, file))
        return FALSE;

    /* A new order keeps the segments' sizes, so the recorded names must lie where they did. */
    g_autoptr(GArray) symbols = recorded_functions(file);
    for (guint i = 0; i < symbols->len; i++)
        if (!agrees_with(pieces, &g_array_index(symbols, PgPieceSymbol, i).symbol))
            return FALSE;
    return TRUE;
}
