/* A function's source file, with the faults or touches of each of its lines. */
#pragma once

#include "viewer/data/side_replay.h"

typedef struct {
    int number;
    char *text;     /* The text is printable. It is NULL if the file does not have the line. */
    uint64_t own;   /* These happened in the function's own code, or in what it has inlined. */
    uint64_t total; /* These happened there or in anything that the line called. */
} ListedLine;

/* All of a listing's strings are printable. */
typedef struct {
    int choice;       /* This is the question that the listing answers. */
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

/* The answer of this analysis is a Listing, for the chosen processes and range. */
extern const SideAnalysis listing_analysis;

/*
 * Returns the choice that asks for a function. `function` and `file` are printable, and are as a
 * PgFlame has them. Unless `path` is NULL, that file is read in place of the recorded source.
 */
int listing_choice(const char *function, const char *file, const char *path);
