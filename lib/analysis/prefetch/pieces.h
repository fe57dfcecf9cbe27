/* The inside of PgNeeds, which the parts of this folder share. */
#pragma once

#include "lib/analysis/prefetch/needs.h"

/* A piece of a file has this many blocks. All that is needed of a piece is read at one time. */
#define PG_PIECE_BLOCKS 64
#define PG_MAX_PIECES (1 << 19)

typedef struct {
    const char *path;
    gboolean is_usable;  /* The path is absolute and resolved, and is not the kernel's. */
    gboolean is_created; /* The run made the file before it had read it. */
    gboolean is_changed; /* The run changed the file, so its size and time tell nothing. */
    gboolean is_passing; /* The run removed it, or may have, so it may not be there again. */
    gboolean is_needed;  /* The run has opened, mapped or listed it. */
    gboolean is_special; /* It is known to be something other than a regular file. */
    gboolean has_size;
    gboolean knows_pages; /* A run that knows its pages has mapped the file. */
    gboolean is_coarse;   /* Some run knows its pages only from faults, with their neighbours. */
    gboolean was_replaced;
    uint64_t size_bytes;
    uint64_t modified_ns; /* It is 0 if it is not known. */
    uint64_t opened_ns;   /* The file was first opened at this time, or else it is 0. */
} PgNeededFile;

/* A look-up, a listing, or the needed blocks of one piece of a file. */
typedef struct {
    PgNeededFile *file;
    PgFetchAction action;
    gboolean is_guess; /* The blocks were mapped, in a run that cannot tell which were used. */
    uint64_t index;    /* The piece begins with the block `index * PG_PIECE_BLOCKS`. */
    uint64_t blocks;   /* It has a bit for each needed block. */
    /*
     * Within a run, this is the time of first need. In a union, it is how much the run had needed
     * before, which does not depend on the speed of the recorder.
     */
    uint64_t position;
    uint64_t serial; /* Of two pieces at one position, the one with the lower serial came first. */
    uint64_t version_ns; /* In a union, this is the `modified_ns` that the blocks belong to. */
} PgPiece;

struct PgNeeds {
    const PgPass *pass;  /* It is NULL for a union. */
    GHashTable *files;   /* PgNeededFile, by path */
    GHashTable *by_file; /* PgNeededFile, by the PgFile of a run */
    GHashTable *pieces;  /* the set of PgPiece */
    GStringChunk *paths;
    char *gap; /* This is the cause of the first FileGap note, or NULL. */
    gboolean is_overfull;
};

/* Returns the entry of a path, and adds it if need be. */
PgNeededFile *pg_needs_file(PgNeeds *needs, const char *path);

/* Adds a piece, or merges it with the one that is there. Returns FALSE if there are too many. */
gboolean pg_needs_add_piece(PgNeeds *needs, PgPiece piece);

/* Returns a new array that borrows the pieces, in order of their positions. */
GPtrArray *pg_needs_in_order(const PgNeeds *needs);
