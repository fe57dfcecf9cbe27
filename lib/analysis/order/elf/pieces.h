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
    uint32_t local_number; /* 0 if global; from 1 among the locals of this name, by address */
    /* The index of the next name with this text or this pattern. Such names form a ring. */
    uint32_t next_namesake;
    /* If the name ends in a number that edits change, this finds it again: "parse.llvm.*". */
    const char *pattern;
} PgPieceName;

typedef struct {
    uint64_t address; /* as linked */
    uint64_t size_bytes;
    uint64_t padded_bytes; /* with the padding that follows it */
    PgArea area;
    PgSeam seam;
    gboolean sizeless;   /* a label, taken to reach to the next piece */
    uint32_t first_name; /* its aliases follow; the first is the largest */
    uint32_t name_count;
} PgPiece;

typedef struct {
    uint64_t address;
    uint64_t size_bytes;
    PgArea area;
    gboolean orderable; /* not so .plt, .init and their like */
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
    uint64_t relocation_bytes;  /* of the tables that the loader reads for that */
    gboolean packs_relocations; /* it has a RELR table */
    gboolean keeps_relocations; /* linked with --emit-relocs */
    gboolean is_library;
    gboolean is_position_independent;
    gboolean lacks_data_sections; /* by the compiler's flags, where its DWARF has them */
} PgPieces;

/* A stripped file's symbols come from its debug file. Fails if there is none. */
PgPieces *pg_pieces_read(const char *path, GError **error);

/* The functions that a recording names in a file, which must outlive the result. */
PgPieces *pg_pieces_of_recorded(const PgFile *file);

void pg_pieces_free(PgPieces *pieces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPieces, pg_pieces_free)

/* The index of the first piece that ends after `address`; the number of pieces if none does. */
uint32_t pg_pieces_search(const PgPieces *pieces, uint64_t address);

/* Whether `file` is this very build, stripped or not. */
gboolean pg_pieces_match(const PgPieces *pieces, const PgFile *file);

/* ".text", ".rodata" and so on. */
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

/* ---- For those that read pieces ---- */

typedef struct {
    PgSymbol symbol;
    uint32_t section; /* an index into `sections` */
    gboolean local;
} PgPieceSymbol;

PgPieces *pg_pieces_new(void);

/* Makes the pieces and their names from an array of PgPieceSymbol, which it sorts. */
void pg_pieces_build(PgPieces *pieces, GArray *symbols);
