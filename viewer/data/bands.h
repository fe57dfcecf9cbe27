/* What a map is made of: runs of pages, frames or slots, each with a name. */
#pragma once

#include "lib/analysis/filter.h"
#include "viewer/data/session.h"

typedef enum {
    BAND_CELLS,
    BAND_FOLD,    /* This is a long stretch in which nothing has happened. */
    BAND_HEADING, /* This is the heading above a process's bands. */
} BandKind;

typedef struct {
    BandKind kind;
    Place first;
    uint64_t count;
    char *title;  /* This is NULL if the band continues the one before it. */
    char *detail; /* This is shown beside the title, and may be NULL. */
    gboolean is_file;
    gboolean is_valgrinds;

    /* map_layout() fills in these two. */
    double y;
    double height;
} Band;

/*
 * Returns a new array of Band for a map at the session's moment, in rising order of owner and
 * index. The array is empty if the run has nothing for that map. The virtual map shows `spaces`,
 * with a band for each file. If `detailed` is set, each region and section of a file gets a band.
 * The caller must hold the session's lock, and the session must have a model.
 */
GArray *bands_new(const Session *session, PlaceKind kind, const PgFilter *spaces,
                  gboolean detailed);
