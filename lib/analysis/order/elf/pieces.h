/* A linked ELF file as the pieces that a linker can rearrange: its functions and variables. */
#pragma once

#include "lib/symbols/file.h"

typedef enum {
    PG_AREA_TEXT, /* every executable section */
    PG_AREA_RODATA,
    PG_AREA_RELRO,
    PG_AREA_DATA,
    PG_AREA_BSS,
    PG_AREA_COUNT
} PgArea;

/* What is known of whether a piece came in the same input section as the one before it. */
typedef enum {
    PG_SEAM_UNKNOWN,
    PG_SEAM_APART,
    PG_SEAM_JOINED
} PgSeam;

typedef struct {
    const char *text;
    uint32_t piece;
    /* It is 0 for a global name. Local names of one text count from 1, in order of address. */
    uint32_t local_number;
    /* The index of the next name with this text or this pattern. Such names form a ring. */
    uint32_t next_namesake;
    /* If the name ends in a number that edits change, this glob finds it again: "parse.llvm.*". */
    const char *pattern;
} PgPieceName;

typedef struct {
    uint64_t address; /* as linked */
    uint64_t size_bytes;
    uint64_t padded_bytes; /* the size with the padding that follows the piece */
    PgArea area;
    PgSeam seam;
    gboolean sizeless; /* The symbol is only a label, so it is taken to reach to the next piece. */
    /* An index into `names`. The largest symbol's name is first, and its aliases follow. */
    uint32_t first_name;
    uint32_t name_count;
} PgPiece;

typedef struct {
    uint64_t address;
    uint64_t size_bytes;
    PgArea area;
    /* It is FALSE for .plt, .init and the like, which an order cannot change. */
    gboolean orderable;
} PgSection;

/* Read the fields freely. Each array is sorted by address, and its entries do not overlap. */
typedef struct {
    GArray *pieces;   /* PgPiece */
    GArray *names;    /* PgPieceName */
    GArray *sections; /* PgSection */
    GStringChunk *strings;

    /* Only pg_pieces_read() fills in the rest. */
    PgFile *identity;           /* path, build id and segments */
    GArray *relocated;          /* uint64_t: the addresses that the loader writes to */
    uint64_t relocation_bytes;  /* the size of the loader's tables of relocations */
    gboolean packs_relocations; /* The file has a RELR table. */
    gboolean keeps_relocations; /* The file was linked with --emit-relocs. */
    gboolean is_library;
    gboolean is_position_independent;
    gboolean lacks_data_sections; /* The compiler's flags in the DWARF lack -fdata-sections. */
} PgPieces;

/*
 * Returns the new pieces of the ELF file at `path`. A stripped file's symbols come from its debug
 * file. It fails and returns NULL if the file cannot be opened, or is stripped and has no debug
 * file.
 */
PgPieces *pg_pieces_read(const char *path, GError **error);

/*
 * Returns new pieces for the functions that a recording names in `file`, which must outlive them.
 */
PgPieces *pg_pieces_of_recorded(const PgFile *file);

void pg_pieces_free(PgPieces *pieces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPieces, pg_pieces_free)

/*
 * Returns the index of the first piece that ends after `address`, or the count of pieces if none
 * does.
 */
uint32_t pg_pieces_search(const PgPieces *pieces, uint64_t address);

/* Tells whether `file` is the exact build that the pieces were read from, stripped or not. */
gboolean pg_pieces_match(const PgPieces *pieces, const PgFile *file);

/* Returns the name of an area's section, such as ".text" or ".rodata". */
const char *pg_area_name(PgArea area);

static inline PgPiece *pg_piece(const PgPieces *pieces, uint32_t index)
{
    return &g_array_index(pieces->pieces, PgPiece, index);
}

static inline const char *pg_piece_name(const PgPieces *pieces, const PgPiece *piece,
                                        uint32_t alias)
{
    return g_array_index(pieces->names, PgPieceName, piece->first_name + alias).text;
}

/* ---- For the code that makes pieces from a file ---- */

typedef struct {
    PgSymbol symbol;
    uint32_t section; /* an index into `sections` */
    gboolean local;
} PgPieceSymbol;

PgPieces *pg_pieces_new(void);

/* Makes the pieces and their names from an array of PgPieceSymbol, which it sorts. */
void pg_pieces_build(PgPieces *pieces, GArray *symbols);
