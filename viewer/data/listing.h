/* A function's source file, with the faults, touches or bytes of each of its lines. */
#pragma once

#include "lib/report/value.h"
#include "viewer/data/side_replay.h"

typedef struct {
    int number;
    char *text;     /* The text is printable. It is NULL if the file does not have the line. */
    uint64_t own;   /* These happened in the function's own code, or in what it has inlined. */
    uint64_t total; /* These happened there or in anything that the line called. */
} ListedLine;

/* All of a listing's strings are printable. */
typedef struct {
    int choice; /* This is the question that the listing answers. */
    /* In a listing of bytes, this constant says which, as "resident" does. It is otherwise NULL. */
    const char *amount;
    char *path;       /* This is the source file. It is NULL if no line is known. */
    char *problems;   /* These sentences say what is missing or doubtful, and the way out. */
    gboolean is_read; /* The file was read. Otherwise only lines with counts are listed. */
    GArray *lines;    /* ListedLine, in rising order */
    uint64_t own;     /* This and `total` are the function's sums, with or without a line. */
    uint64_t total;
    uint64_t most_total; /* This is the `total` of the busiest line, */
    guint busiest_index; /* and this is that line's index in `lines`. */
    double progress;
} Listing;

void listing_free(Listing *listing);

static inline PgValue listing_value(const Listing *listing, uint64_t weight)
{
    return listing->amount ? pg_size(weight) : pg_count(weight);
}

/* The answer of this analysis is a Listing, for the chosen processes and range. */
extern const SideAnalysis listing_analysis;

/*
 * Returns the choice that asks for a function. `function` and `file` are printable, and are as a
 * PgFlame has them. Unless `path` is NULL, that file is read in place of the recorded source.
 */
int listing_choice(const char *function, const char *file, const char *path);

/* ---- For a listing of other stacks than those of faults or touches ---- */

typedef struct ListingBuilder ListingBuilder;

/* Begins the listing for a listing_choice(). From now on, `names` uses debug files. */
ListingBuilder *listing_begin(const PgModel *model, PgNames *names, int choice, const char *amount);

/*
 * Counts a stack, whose innermost site comes first. The weight is the own weight of the site at
 * `own_index`. The sites themselves must last until listing_end().
 */
void listing_add(ListingBuilder *builder, const PgSite *const *sites, size_t depth,
                 size_t own_index, uint64_t weight);

/* Frees the builder, and returns the new listing. It reads the source file, which may block. */
Listing *listing_end(ListingBuilder *builder);
